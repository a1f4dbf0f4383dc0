"""The setting `lean`, through the daemon, and when it is suggested."""

import json

import pytest

from tadka.agents.lean import lean_tools
from tadka_protocol.models import ModelFacts
from tests.providers.talk import Recorder, ask, assistant, connect, user
from tests.support.raw import of_type

TOOLS = [item.spec for item in lean_tools()]


@pytest.mark.parametrize(("wire", "field"), [("ollama", "format"), ("openai", "response_format")])
def test_one_setting_gives_a_lean_agent_whose_edits_pass_the_gate(
    home, server, project, wire, field
):
    (project / ".tadka").mkdir()
    settings = {"models": {"m": {"lean": True}}, "permissions": {"deny": ["edit(notes.txt)"]}}
    (project / ".tadka/settings.json").write_text(json.dumps(settings))
    (project / "notes.txt").write_text("one\n")
    replies = [
        {"wanted": "remove something", "tool": "read", "path": "notes.txt"},
        {"tool": "delete_line", "path": "notes.txt", "line": "one"},
        {"answer": "I may not."},
    ]
    server.script(*map(json.dumps, replies))
    home.start()
    client = home.connect(server.env(wire))
    client.session_id = client.new(project, model=f"{wire}:m")
    assert client.run("Empty notes.txt")["outputText"] == "I may not."
    edit = of_type(client.events, "toolFinished")[-1]
    assert (edit["tool"], edit["denied"]) == ("edit", True)
    assert (project / "notes.txt").read_text() == "one\n"
    first = server.requests[0]
    assert (first.tools, field in first.body, len(first.system) < 1500) == ([], True, True)


@pytest.fixture
def lean(home, server, project):
    (project / ".tadka").mkdir()
    (project / ".tadka/settings.json").write_text('{"models": {"m": {"lean": true}}}')
    (project / "notes.txt").write_text("one\ntwo\n")
    home.start()
    return home.connect(server.env("ollama"))


def test_an_attached_file_can_be_changed_without_a_read(lean, server, project):
    append = {"wanted": "add an item", "tool": "append", "path": "notes.txt", "new": "three"}
    server.script(json.dumps(append), '{"answer": "Done."}')
    lean.session_id = lean.new(project, model="ollama:m", mode="accept-edits")
    lean.run("Add three to @notes.txt", typed="@notes.txt")
    assert (project / "notes.txt").read_text() == "one\ntwo\nthree\n"
    assert "one\ntwo\n</attached>" in server.requests[0].prompt
    assert '"append"' in json.dumps(server.requests[0].body["format"])


def test_in_the_mode_plan_the_model_can_only_look_and_answer(lean, server, project):
    server.script('{"answer": "I would add a line."}')
    lean.session_id = lean.new(project, model="ollama:m", mode="plan")
    lean.run("Add three")
    options = [each["properties"] for each in server.requests[0].body["format"]["anyOf"]]
    assert [each.get("tool", {}).get("const") for each in options] == ["read", "search", None]


def serve(server, parameters):
    entry = {"id": "m", "owned_by": "llamacpp", "meta": {"n_params": parameters}}
    server.pages["/v1/models"], server.pages["/props"] = {"data": [entry]}, {}
    server.pages["/api/show"] = {"model_info": {"general.parameter_count": parameters}}


@pytest.mark.parametrize("wire", ["ollama", "openai"])
async def test_the_setting_is_suggested_once_for_a_small_model_that_can_edit(server, wire):
    async def notes(*messages, tools=TOOLS, **options):
        server.script("Hi.")
        provider = connect(server, wire, **options)
        await ask(provider, *messages, model="m", tools=tools, stream=(seen := Recorder()))
        return seen.infos

    serve(server, 3_080_000_000)
    (note,) = await notes(user("Hi"))
    assert "3.1 billion" in note
    assert '"models": {"m": {"lean": true}}' in note
    assert await notes(user("Hi"), assistant("Hi."), user("Go on")) == []
    assert await notes(user("Hi"), tools=TOOLS[:1]) == []
    assert await notes(user("Hi"), models={"m": ModelFacts(lean=False)}) == []


@pytest.mark.parametrize("wire", ["ollama", "openai"])
async def test_it_is_not_suggested_for_a_large_model(server, wire):
    serve(server, 30_000_000_000)
    server.script("Hi.")
    await ask(
        connect(server, wire), user("Hi"), model="m", tools=TOOLS, stream=(seen := Recorder())
    )
    assert seen.infos == []
