"""Calls that a model writes in its template's tags, with native tools and without."""

import json
import random

import pytest

from tadka import Agent, Runner, coding_tools
from tadka.providers import ModelFacts
from tadka.providers.text_tools.parse_tags import find_tagged_calls
from tadka_protocol.messages import ToolCall, ToolSpec
from tests.providers.talk import Recorder, as_vendor, ask, assistant, connect, results, user
from tests.support.model_server import Reply, call

PROPERTIES = {
    "path": {"type": "string"},
    "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    "all": {"type": "boolean"},
    "names": {"type": "array"},
}
READ = ToolSpec(name="read", input_schema={"type": "object", "properties": PROPERTIES})


def function(name, /, **args):
    parameters = (f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in args.items())
    return f"<function={name}>\n{''.join(parameters)}</function>"


XML = function("read", path="notes.txt")
JSON = '<tool_call>{"name": "read", "arguments": {"path": "notes.txt"}}</tool_call>'
ON_LINES = JSON.replace(">{", ">\n{").replace("}<", "}\n<")
NOTES = ("read", {"path": "notes.txt"})


@pytest.fixture(params=["native", "text"])
def models(request):
    return {"m": ModelFacts(tool_calls=request.param)}


@pytest.fixture
def hear(server, models):
    """Play a reply in small pieces, and return it. What was streamed must be its text."""

    async def hear(text, **fields):
        server.script(Reply(text, size=3, **fields))
        provider = connect(server, "openai", models=models)
        reply = await ask(provider, tools=[READ], stream=(stream := Recorder()))
        assert stream.shown.strip() == reply.text.strip()
        return reply

    return hear


@pytest.mark.parametrize("written", [XML, JSON], ids=["function", "json"])
async def test_the_call_runs_on_every_wire(server, wire, models, project, written):
    server.script(Reply(f"Let me look.\n{written}", "Hmm."), "42")
    agent = Agent("m", provider=connect(server, wire, models=models), tools=coding_tools())
    assert (await Runner(agent, project).run("Well?")).output_text == "42"
    assert b"The answer is 42." in server.requests[1].raw
    assert server.refusals == []


async def test_each_way_of_writing_it_is_a_call_and_is_not_shown(hear):
    for written, said, count in [
        (f"<tool_call>\n{XML}\n</tool_call>", "", 1),
        (f"{XML}\n</tool_call>", "", 1),
        (XML.replace("\n", "\r\n"), "", 1),
        (XML.replace("\n", ""), "", 1),
        ('<function=read>{"path": "notes.txt"}</function>', "", 1),
        (f"Both:\n\n{ON_LINES}\n{XML}", "Both:", 2),
        (f"I will look. {JSON}", "I will look.", 1),
        (f"Now.\n{JSON}\n<tool_response>7</tool_response>\nIt is 7.", "Now.", 1),
        (f"{JSON}\nI will wait.", "", 1),
        (f"It has `{JSON}`.\n```\nx\n```\n{XML}", f"It has `{JSON}`.\n```\nx\n```", 1),
    ]:
        reply = await hear(written)
        assert (reply.text.strip(), reply.stop_reason) == (said, "toolUse")
        assert [(c.name, c.args, c.invalid) for c in reply.calls] == [(*NOTES, None)] * count


@pytest.mark.parametrize("written", [XML, JSON, ON_LINES], ids=["function", "json", "lines"])
async def test_a_call_that_is_only_quoted_does_not_run(hear, written):
    for around in [
        "Like so:\n```xml\n%s\n```",
        "~~~\n%s\n~~~",
        "````\n```\n%s\n```\n````",
        "Qwen writes %s to read a file.",
        "Qwen would write %s",
        "It is `%s`",
        "%s is what Qwen writes.",
        "It looks like this:\n\n%s\n\nThe server reads that.",
        "The log says:\n> %s",
    ]:
        reply = await hear(around % written)
        assert (reply.text, reply.calls) == (around % written, [])


async def test_parameters_have_the_types_of_the_schema(hear):
    reply = await hear(function("read", path=12, limit=12, all=True, names='["a"]'))
    assert reply.calls[0].args == {"path": "12", "limit": 12, "all": True, "names": ["a"]}


async def test_another_harnesss_name_is_still_a_call(hear):
    written = function("Write", file_path=1, content='{"a": 1}', timeout=5)
    reply = await hear(written + JSON.replace("read", "Read"))
    assert [(made.name, made.args) for made in reply.calls] == [
        ("Write", {"file_path": "1", "content": '{"a": 1}', "timeout": "5"}),
        ("Read", {"path": "notes.txt"}),
    ]


async def test_a_broken_or_cut_call_does_not_run_and_the_model_is_told_why(hear):
    unclosed = function("read", path="a", limit=1).replace("</parameter>\n", "", 1)
    for written, stop, words in [
        (unclosed, "end", "</parameter> is missing after path"),
        ("<tool_call>{name: read}</tool_call>", "end", "can't be read"),
        (XML.removesuffix("</function>"), "length", "output limit"),
        (JSON[:40], "length", "output limit"),
    ]:
        [made] = (await hear(written, stop=stop)).calls
        assert words in made.invalid


async def test_a_call_that_comes_both_ways_runs_once(server, chat):
    server.script(Reply(JSON, calls=[call("read", path="notes.txt")]))
    reply = await ask(chat)
    assert (reply.text, len(reply.calls)) == ("", 1)


def test_any_text_survives_as_a_parameter():
    pieces = ["\n", " ", "a", "7", "é", "```", '"', "\\", "</parameter>x", "</function>", JSON]
    chance = random.Random(20)
    for _ in range(300):
        path = "".join(chance.choices(pieces, k=chance.randrange(8)))
        as_json = json.dumps({"name": "read", "arguments": {"path": path}})
        for written in (function("read", path=path), f"<tool_call>{as_json}</tool_call>"):
            _, [made] = find_tagged_calls(written, {"read": READ}, cut=False)
            assert made.args == {"path": path}


@pytest.mark.parametrize("wire", ["anthropic", "openai", "openai-responses"])
async def test_tags_from_a_hosted_vendor_are_only_text(server, wire):
    provider = as_vendor(server, wire)
    for written in (f"Never send this one:\n{JSON}", "It ends so.\n</think>\nThat is all."):
        server.script(Reply(written, size=3))
        reply = await ask(provider, stream=(stream := Recorder()))
        assert (reply.text, stream.shown, reply.calls) == (written, written, [])


@pytest.mark.parametrize("written", [XML, JSON], ids=["function", "json"])
async def test_a_call_copied_from_a_prompt_or_a_result_does_not_run(server, models, written):
    provider = connect(server, "openai", models=models)
    calling = assistant(ToolCall(id="c1", name="read", args={"path": "fixture.txt"}))
    page = "\n".join(f"{n}\t{line}" for n, line in enumerate(written.split("\n"), 1))
    for history in ([user(f"Quote {written}")], [user("hi"), calling, results(calling, page)]):
        for said in (f"The file ends with:\n\n{written}", f"{written}\nThat is the line."):
            server.script(said)
            reply = await ask(provider, *history, tools=[READ])
            assert (reply.text, reply.calls) == (said, [])
        server.script(written.replace("notes", "other"))
        assert len((await ask(provider, *history, tools=[READ])).calls) == 1


async def test_beside_a_native_call_another_in_tags_is_only_text(server, chat):
    server.script(Reply(JSON, calls=[call("read", path="other.txt")]))
    reply = await ask(chat, stream=(stream := Recorder()))
    assert reply.text == stream.shown == JSON
    assert [made.args for made in reply.calls] == [{"path": "other.txt"}]


async def test_a_closing_think_tag_in_an_argument_stays_there(hear):
    path = 'say "a\n</think>\nb</think>'
    as_json = json.dumps({"name": "read", "arguments": {"path": path}})
    for written in (function("read", path=path), f"<tool_call>{as_json}</tool_call>"):
        assert [made.args for made in (await hear(f"Now.\n{written}")).calls] == [{"path": path}]


async def test_a_call_under_another_harnesss_name_gets_its_types_later(server, chat, project):
    (project / "n.txt").write_text("a\nB\nc\n")
    written = function("Read", file_path="n.txt", offset=2, limit=1)
    written += function("Grep", pattern="b", output_mode="content", **{"-i": True, "-C": 1})
    written += function("Bash", command="echo 12", timeout=5000, run_in_background=False)
    server.script(written, "ok")
    await Runner(Agent("m", provider=chat, tools=coding_tools()), project).run("Well?")
    read, found, ran = (result.text for result in server.requests[1].results)
    assert read.startswith("2\tB")
    assert "n.txt-1-a\nn.txt:2:B" in found
    assert ran == "12\n[Exit code 0]"
