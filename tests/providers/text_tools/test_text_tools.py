"""Tool calls as text."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tadka import Agent, Runner, coding_tools
from tadka.kernel.errors import ProviderError
from tadka.kernel.seams.provider import Request
from tadka.providers import ModelFacts, TextTools
from tadka.providers.text_tools.provider import with_text_tools
from tadka.providers.text_tools.react_reader import ReactReader
from tadka.testing import FakeModel
from tadka_protocol.messages import Message, ToolSpec
from tests.providers.talk import PNG, Recorder, ask, connect, results, user
from tests.support.model_server import Reply, call

TOOLS = [ToolSpec(name="read", input_schema={"required": ["path"]}), ToolSpec(name="now")]
ACTION = 'Action: read\nAction Input: {"path": "a"}'
AS_JSON = '{"name": "read", "parameters": {"path": "a"}}'
READ = ("read", {"path": "a"})
AS_TEXT = {"m": ModelFacts(tool_calls="text")}
REPLIES = [
    ("Final Answer: It is 42.\n", "It is 42.", []),
    ("No marker at all.\n\n  Indented.", "No marker at all.\n\n  Indented.", []),
    ("Thought: I know.\nFinal Answer: a\nAction: read\nb", "a\nAction: read\nb", []),
    ("Thought: Only this.", "Only this.", []),
    (f"Let me look.\n{ACTION}", "Let me look.", [READ]),
    (f"Thought: Hmm.\n{ACTION}\nObservation: 7\nFinal Answer: 7", "", [READ]),
    (f"{ACTION}\nI will wait.\nFinal Answer: made up", "", [READ]),
    (f"{ACTION}\nObservation: x\n{ACTION}", "", [READ]),
    (f"{ACTION}\n\nAction: now\nAction Input: {{}}", "", [READ, ("now", {})]),
    ('**Action:** `read`\r\n**Action Input:**\r\n```json\r\n{"path": "a"}\r\n```', "", [READ]),
    ('action: read({"path": "a"})', "", [READ]),
    ('Action: read\nAction Input: {"path": "a\nb"}', "", [("read", {"path": "a\nb"})]),
    ("Action: now", "", [("now", {})]),
    (f"```\n{ACTION}\n```", "", [READ]),
    ('<tool_call>\n{"name": "read", "arguments": {"path": "a"}}\n</tool_call>', "", [READ]),
    ('<tool_call>[{"name": "read", "arguments": "{\\"path\\": \\"a\\"}"}]</tool_call>', "", [READ]),
    ("Action: None\nFinal Answer: Hello.", "Action: None\nHello.", []),
    ("Sure.\nThought: hmm\nThe answer is 42.", "Sure.\nThe answer is 42.", []),
    (f"I will look. <tool_call>[{AS_JSON}, {AS_JSON}]</tool_call>", "I will look.", [READ, READ]),
    (f"```json\n{AS_JSON}\n```", "", [READ]),
    ('Action:\n```json\n{"action": "read", "action_input": {"path": "a"}}\n```', "", [READ]),
    ('1. Action: read\n2. Action Input: {"path": "a"}', "", [READ]),
    *(
        (prose, prose, [])
        for prose in (
            f"You could, but I will not:\n```\n{ACTION}\n```\nIt is too risky.",
            "The policy:\nAction: s3:GetObject\nis enough.",
            "**Action:** read a book\nThen rest.",
            'Its entry:\n{"name": "one", "arguments": 2}\nThat is all. a <b',
        )
    ),
    (
        "Action: call the plumber\nObservation: wet",
        "Action: call the plumber\nObservation: wet",
        [],
    ),
    ("Like so:\n```yaml\nAction: Allow\n```", "Like so:\n```yaml\nAction: Allow\n```", []),
]


async def read(pieces, cut=False):
    async def complete(request, stream):
        for piece in pieces:
            stream.text(piece)
        return Message(role="assistant", content=[], stop_reason="length" if cut else "end")

    reply = await with_text_tools(complete, Request("m", "", [], TOOLS), stream := Recorder())
    assert stream.shown == reply.text
    return reply


@pytest.mark.parametrize(("written", "said", "calls"), REPLIES)
async def test_a_reply_is_read_and_streamed_without_its_markup(written, said, calls):
    for pieces in ([written], written):
        reply = await read(pieces)
        assert reply.text == said
        assert [(c.name, c.args, c.invalid) for c in reply.calls] == [(*c, None) for c in calls]


WORDS = ["Action:", "Action Input:", "Thought:", "Final Answer:", "Observation:", "<tool_call>"]
WORDS += ["<function=now>", "</function>", "<parameter=a>", "</parameter>", "</tool_call>"]
WORDS += ["\n", "\n", " ", "**", "```", "read", "now", "{", "}", '{"path": "a"}', "x" * 20, "é"]


@given(st.lists(st.sampled_from(WORDS), max_size=14).map("".join), st.integers(1, 9))
def test_any_reply_is_the_same_however_it_is_cut(written, size):
    pieces = [written[at : at + size] for at in range(0, len(written), size)]
    assert asyncio.run(read(pieces)) == asyncio.run(read([written]))


def test_an_answer_streams_before_its_line_ends():
    reader = ReactReader(stream := Recorder(), TOOLS)
    reader.text("Final Answer: It")
    assert stream.shown == "It"


@pytest.mark.parametrize(
    ("written", "cut", "words"),
    [
        ("Action: read\nAction Input: {path: a}", False, "can't be read"),
        ("Action: read\nAction Input: a.txt", False, "not a JSON object"),
        ('Action Input: {"path": "a"}', False, "names no tool"),
        ('Action: read\nAction Input: {"path": "a', True, "output limit"),
        ("Action: now", True, "output limit"),
    ],
)
async def test_a_malformed_call_does_not_run_and_is_shown_the_form(written, cut, words):
    [made] = (await read([written], cut)).calls
    assert words in made.invalid
    assert "Action Input: {" in made.invalid


async def test_it_wraps_any_provider_and_corrects_it(project):
    good = 'Action: read\nAction Input: {"path": "notes.txt"}\nObservation: 7\nFinal Answer: 7'
    model = FakeModel(["Action: read\nAction Input: {oops", good, "Final Answer: 42"])
    result = await Runner(Agent(TextTools(model), tools=coding_tools()), project).run("Well?")
    assert result.output_text == "42"
    last = model.requests[-1]
    assert (last.tools, "- read(path, offset?: integer" in last.system) == ((), True)
    _, bad, correction, calling, observation = (message.text for message in last.messages)
    assert (bad, "exactly this form" in correction) == ("Action: read\nAction Input: {oops", True)
    assert calling == 'Action: read\nAction Input: {"path":"notes.txt"}'
    assert observation == "Observation: 1\tThe answer is 42."


async def test_a_setting_chooses_it_on_any_wire_and_native_calls_carry_over(server, wire):
    server.script(call("read", path="a"), Reply(ACTION, "Hmm."), "Final Answer: ok", "ok")
    native, as_text = connect(server, wire), connect(server, wire, models=AS_TEXT)
    history = [user("hi")]
    for provider in (native, as_text):
        history += [reply := await ask(provider, *history), results(reply, "x", PNG)]
        assert (reply.calls[0].args, reply.stop_reason) == ({"path": "a"}, "toolUse")
        reply.calls[0].id = history[-1].content[0].call_id = f"call_{len(history)}"
    assert (await ask(as_text, *history)).text == (await ask(native, *history)).text == "ok"
    heard = server.requests[2]
    assert (heard.tools, heard.results, heard.messages[-1].images) == ([], [], [PNG.data])
    assert server.refusals == []


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "registry.ollama.ai/library/m does not support tools"),
        (404, "No endpoints found that support tool use."),
        (400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        (500, "tools param requires --jinja flag"),
    ],
)
async def test_a_server_that_refuses_tools_is_sent_them_as_text_from_then_on(
    server, wire, status, words
):
    server.script(Reply(status=status, error=words), ACTION, ACTION)
    for _ in range(2):
        assert (await ask(connect(server, wire))).calls[0].name == "read"
    assert [heard.tools for heard in server.requests] == [["read"], [], []]


async def test_a_setting_of_native_is_obeyed_even_if_the_server_objects(server):
    server.pages["/api/show"] = {"capabilities": ["completion"]}
    server.script(Reply(status=400, error="m does not support tools"))
    provider = connect(server, "ollama", models={"m": ModelFacts(tool_calls="native")})
    with pytest.raises(ProviderError, match="does not support tools"):
        await ask(provider)


async def test_a_model_that_invents_without_end_is_hung_up_on(server):
    server.script(Reply(ACTION + "\nObservation: x" * 10**6, size=100))
    reply = await ask(connect(server, "ollama", models=AS_TEXT))
    assert ([made.args for made in reply.calls], reply.usage.cost) == ([{"path": "a"}], 0)


async def test_a_retry_starts_the_reading_over(server):
    server.script(Reply(ACTION * 2, cut=True), "Final Answer: whole")
    reply = await ask(connect(server, "openai", models=AS_TEXT), stream=(stream := Recorder()))
    assert (reply.text, stream.shown, reply.calls) == ("whole", "whole", [])
