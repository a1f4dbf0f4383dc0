"""`apply_patch` with the gate, hooks, editors and rewinding, and which models are shown it."""

import json

import pytest

from tadka import Agent, Permissions, Runner, coding_tools
from tadka.agents.presets import coding_agent
from tadka.commands.trust import review
from tadka.providers.models.families import is_trained_on_patches
from tadka.testing import FakeModel, tool_call
from tests.support.changes import patch, patch_of, tree
from tests.support.model_server import call
from tests.support.programs import needs_sandbox
from tests.support.raw import Refused, of_type

ADD = "*** Add File: src/a.py", "+a"
UPDATE = "*** Update File: notes.txt", "-The answer is 42.", "+43"
MOVE = "*** Update File: notes.txt", "*** Move to: src/notes.txt"


async def result(project, permissions, *lines):
    model = FakeModel([tool_call("apply_patch", patch=patch_of(*lines)), "done"])
    await Runner(Agent(model, tools=coding_tools()), project, permissions=permissions).run("go")
    return model.requests[-1].messages[-1].content[-1].text


@pytest.mark.parametrize(
    ("mode", "rules", "lines", "said"),
    [
        ("plan", {}, UPDATE, "plan mode"),
        ("default", {"allow": ["edit(src/**)"]}, MOVE, "would allow it: edit(./**)"),
        ("default", {}, ("*** Add File: src/b.py",), "would allow it: edit(src/**)"),
        ("default", {"allow": ["write"]}, UPDATE, "would allow it"),
        ("default", {"allow": ["write"]}, MOVE, "would allow it"),
        ("default", {"allow": ["write"]}, ("*** Delete File: src/a.py",), "would allow it"),
        ("default", {"allow": ["write(src/**)"]}, ("*** Add File: b",), "would allow it"),
        ("bypass", {"deny": ["edit"]}, UPDATE, "deny rule"),
        ("bypass", {"deny": ["write"]}, UPDATE, "deny rule"),
        ("bypass", {"deny": ["edit(src/notes.txt)"]}, MOVE, "deny rule"),
        ("bypass", {"deny": ["edit(notes.txt)"]}, ("*** Delete File: notes.txt",), "deny rule"),
        ("bypass", {"deny": ["read(notes.txt)"]}, MOVE, "You have not read notes.txt"),
        ("bypass", {"ask": ["read(notes.txt)"]}, UPDATE, "You have not read notes.txt"),
        ("bypass", {}, ("*** Delete File: notes.txt", "*** Add File: notes.txt"), "not read it"),
        ("accept-edits", {}, ("*** Add File: .git/hooks/pre-commit",), "always asks"),
    ],
)
async def test_the_gate_judges_every_file_of_a_patch(project, notes, mode, rules, lines, said):
    before = tree(project)
    assert said in await result(project, Permissions(mode, **rules), *ADD, *lines)
    assert tree(project) == before


async def test_a_rule_for_write_allows_a_patch_that_only_adds_files(project):
    rules = Permissions(allow=["write(src/a.py)"])
    assert await result(project, rules, *ADD) == "Created src/a.py."


async def test_no_rule_is_offered_for_a_patch_that_reaches_outside(project):
    said = await result(project, Permissions("accept-edits"), *ADD, "*** Add File: ../b")
    assert said.endswith("nobody is here to approve it.")


async def test_a_rule_for_edits_allows_a_patch_of_unread_files_even_binary_ones(project, notes):
    (project / "logo.png").write_bytes(b"\x89PNG\0")
    lines = *UPDATE, "*** Delete File: logo.png"
    said = await result(project, Permissions(allow=["edit(./**)"]), *lines)
    assert (said, notes.read_text()) == ("Edited notes.txt.\nDeleted logo.png.", "43\n")


@pytest.mark.slow
async def test_a_patch_in_the_sandboxes_tmp_can_not_take_other_files_along(project):
    needs_sandbox()
    scratch, auto = "*** Add File: /tmp/tadka-scratch.py", Permissions("auto")
    assert "in the sandbox's /tmp" in await result(project, auto, scratch)
    assert "of their own" in await result(project, auto, scratch, "*** Add File: ../b")


def test_one_question_shows_all_and_a_rewind_undoes_all(connect, server, project, notes):
    (project / "old").write_text("old\n")
    notes.chmod(0o700)
    before, client = tree(project), connect()
    client.new(project)
    server.script(patch(*ADD, *MOVE, "*** Delete File: old"), "done")
    run = client.call("session/prompt", text="go")
    question = client.next("question")
    assert question["title"] == "apply_patch old (delete), notes.txt → src/notes.txt, src/a.py"
    assert (question["diff"].count("diff --git"), question["rule"]) == (3, "edit(./**)")
    with pytest.raises(Refused, match="not the text of one file"):
        client.call("session/proposal", questionId=question["questionId"])
    client.call("session/answer", questionId=question["questionId"], option="once")
    client.call("run/wait", **run)
    assert sorted(tree(project)) == ["src", "src/a.py", "src/notes.txt"]
    assert "old: deleted" in client.command("diff")["text"]
    client.call("session/rewind", at=0)
    assert tree(project) == before


def test_a_patch_of_one_file_can_be_amended(connect, server, project, notes):
    (client := connect()).new(project)
    server.script(patch(*UPDATE), "done")
    run = client.call("session/prompt", text="go")
    question = {"questionId": client.next("question")["questionId"]}
    assert client.call("session/proposal", **question)["after"] == "43\n"
    client.call("session/answer", **question, option="once", content="44\n")
    client.call("run/wait", **run)
    assert notes.read_text() == "44\n"


def test_hooks_on_edits_run_for_each_file_and_hooks_on_reads_hold(
    shared, connect, server, project, notes
):
    before = [
        {"match": "edit(*.py)", "command": "cat >> heard"},
        {"match": "read(notes.txt)", "command": "exit 2"},
    ]
    after = [{"match": "edit(*.py)", "command": 'echo tidy >> "$TADKA_FILE"'}]
    (project / ".tadka").mkdir()
    settings = {"hooks": {"beforeTool": before, "afterTool": after}}
    (project / ".tadka/settings.json").write_text(json.dumps(settings))
    (project / "old.py").touch()
    review(shared.path, project, revoke=False, ask=False)
    (client := connect()).new(project, mode="bypass")
    lines = "*** Add File: c.txt", *ADD, "*** Add File: b.py", "*** Delete File: old.py"
    server.script(patch(*lines), patch(*UPDATE), "done")
    client.run("go")
    heard = [
        json.loads(line)["args"]["path"] for line in (project / "heard").read_text().splitlines()
    ]
    assert heard == ["src/a.py", "b.py", "old.py"]
    texts = [(project / name).read_text() for name in ("c.txt", "src/a.py", "b.py")]
    assert (texts, (project / "old.py").exists()) == (["", "a\ntidy\n", "tidy\n"], False)
    assert "Blocked" in server.requests[-1].results[-1].text


@pytest.mark.parametrize(
    "model",
    [
        "gpt-4.1",
        "gpt-5.1-codex",
        "o3",
        "o4-mini",
        "codex-mini-latest",
        "openai/gpt-5",
        "gpt-oss:20b",
        "ft:gpt-4o:me::1",
        "openai.gpt-oss-120b-1:0",
        "hf.co/ggml-org/GPT-OSS-20B-GGUF",
    ],
)
def test_openais_models_are_known_by_any_of_their_names(model):
    assert is_trained_on_patches(model)


def test_models_with_like_names_are_not_taken_for_openais():
    others = ["claude-opus-4", "EleutherAI/gpt-neox-20b", "olmo2", "marco-o1", "gpt4all", "qwen3:o"]
    assert not any(map(is_trained_on_patches, others))


def test_the_tools_that_are_shown_follow_the_model(connect, server, project):
    (client := connect()).new(project, mode="bypass")
    write = call("write", path="w", content="w")
    steps = [
        ("m", patch(*ADD), ["write", "edit"]),
        ("openai/gpt-oss-20b", write, ["apply_patch"]),
        ("m", patch("*** Delete File: w"), ["write", "edit"]),
    ]
    for model, change, shown in steps:
        client.call("session/configure", model=model)
        server.script(change, "done")
        assert client.run("go")["status"] == "completed"
        tools = [each for each in of_type(client.log, "configured") if "tools" in each][-1]["tools"]
        assert [each["name"] for each in tools if each["risk"] == "write"] == shown
    assert not any(each["isError"] for each in of_type(client.log, "toolFinished"))


def test_the_default_prompt_names_no_tool_that_some_model_is_not_shown():
    prompt = coding_agent().instructions
    assert not any(f"`{name}`" in prompt for name in ("edit", "write", "apply_patch"))
