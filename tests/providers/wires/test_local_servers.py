"""The ways in which local servers and their chat templates bend every wire."""

from itertools import pairwise

import pytest

from tadka.kernel.errors import ProviderError
from tadka.kernel.state.fold import notice
from tadka.providers import ModelFacts
from tadka_protocol.messages import Thinking, ToolSpec
from tests.providers.talk import PNG, Recorder, ask, connect, results, user
from tests.support.model_server import Reply, call

UNOPENED = "They want a number.\n</think>\n\nSeven."
ALTERNATE = Reply(status=500, error="Jinja Exception: Conversation roles must alternate user/...")


def thought(reply):
    return "".join(block.text for block in reply.content if isinstance(block, Thinking))


@pytest.mark.parametrize("tool_calls", ["native", "text"])
async def test_text_before_a_lone_closing_tag_is_thinking(server, wire, tool_calls):
    provider = connect(server, wire, models={"m": ModelFacts(tool_calls=tool_calls)})
    server.script(Reply(UNOPENED, size=3), Reply(UNOPENED, size=3), "Eight.")
    history = [user("hi")]
    # The stream is taken back only when a reply is not of the same kind as the one before.
    for expected in [("They want a number.\n", "Seven.", n) for n in (1, 0)] + [("", "Eight.", 1)]:
        reply = await ask(provider, *history, stream=(stream := Recorder()))
        assert (stream.thought, stream.shown, len(stream.retries)) == expected
        assert (thought(reply), reply.text) == expected[:2]
        history += [reply, user("again")]


@pytest.mark.parametrize("size", [1, 100])
async def test_a_closing_tag_that_an_answer_speaks_of_stays(server, chat, size):
    kept = ["End with </think> there.", "It is `</think>`.", "So:\n```\n</think>\n```", "</thin"]
    kept += ['{"template":"{{x}}</think>","n":1}', "The log ends with:\n</think>\nThat is all."]
    taken = {"</think>\nYes.": "Yes.", "Easy.</think>Yes, </think>": "Yes, </think>"}
    for written, said in ({text: text for text in kept} | taken).items():
        server.script(Reply(written, size=size))
        reply = await ask(chat, stream=(stream := Recorder()))
        assert reply.text == stream.shown == said
    server.script(Reply(UNOPENED, thinking="The server has parsed this."))
    assert (await ask(chat)).text == UNOPENED


async def test_a_call_in_unopened_thinking_does_not_run(server, chat):
    server.script('<tool_call>{"name": "read", "arguments": {}}</tool_call>\nNo.\n</think>\nSeven.')
    reply = await ask(chat)
    assert (reply.text, reply.calls) == ("Seven.", [])


def roles(heard):
    return [said.role for said in heard.messages]


async def test_a_history_is_reshaped_for_roles_that_must_alternate_and_stays_so(server, wire):
    server.script(call("read", path="a"))
    server.respond = lambda heard: ALTERNATE if ("tool", "user") in pairwise(roles(heard)) else "ok"
    reply = await ask(connect(server, wire))
    history = [user("hi"), reply, results(reply, "x", PNG), notice("The job has ended.")]
    for session, retries in (("a", 1), ("a", 0), ("b", 1)):
        stream = Recorder()
        answer = await ask(connect(server, wire), *history, session_id=session, stream=stream)
        assert (answer.text, len(stream.retries)) == ("ok", retries)
        assert "The job has ended." in server.requests[-1].prompt
        assert server.requests[-1].results[0].text.startswith("x")


async def test_a_template_that_knows_no_results_gets_them_as_text(server, provider):
    server.script(call("read", path="a"))
    server.respond = lambda heard: ALTERNATE if "tool" in roles(heard) else "ok"
    reply = await ask(provider)
    answer = await ask(provider, user("hi"), reply, results(reply, "x"), notice("News."))
    assert (answer.text, roles(server.requests[-1])) == ("ok", ["user", "assistant", "user"])


async def test_a_template_that_no_shape_pleases_is_reported_in_its_own_words(server, provider):
    server.respond = lambda heard: ALTERNATE
    with pytest.raises(ProviderError, match="roles must alternate"):
        await ask(provider)
    assert len(server.requests) == 2


@pytest.mark.parametrize("layout", ["compact", "indented"])
async def test_one_json_reply_in_place_of_a_stream_is_used(server, provider, layout):
    calls = [call("read", path="a"), call("read", path="b")]
    server.script(Reply("Look.", "Hmm.", calls, usage=(70, 9), whole=layout))
    reply = await ask(provider, stream=(stream := Recorder()))
    assert (stream.thought, stream.shown) == (thought(reply), reply.text) == ("Hmm.", "Look.")
    assert [made.args for made in reply.calls] == [{"path": "a"}, {"path": "b"}]
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (70, 9)

    server.script(Reply(UNOPENED, stop="length", whole=layout))
    reply = await ask(provider, user("hi"), reply, results(reply, "x"), stream=stream)
    assert (reply.text, reply.stop_reason, stream.retries) == ("Seven.", "length", [])


def schema_with(text, many):
    """A tool's schema, with `text` in each of its strings and `many` in its list."""
    string = {"type": "string", **text}
    properties = {
        "pattern": {"anyOf": [string, {"type": "null"}]},
        "maxLength": {"type": "object", "default": {"pattern": "a"}},
        "notes": {"type": "array", "items": {"$ref": "#/$defs/Note"}, **many},
    }
    note = {"type": "object", "properties": {"text": string}, "additionalProperties": string}
    return {"type": "object", "properties": properties, "$defs": {"Note": note}}


@pytest.mark.parametrize(("owner", "models"), [("llamacpp", "m"), ("llamacpp", "mn"), ("me", "m")])
async def test_llama_server_is_sent_no_limit_that_would_break_its_grammar(
    server, chat, owner, models
):
    server.pages["/v1/models"] = {"data": [{"id": name, "owned_by": owner} for name in models]}
    server.pages["/props"] = {"chat_template_caps": {"supports_tools": True}}
    limited = schema_with({"maxLength": 4000, "pattern": "^a{1,5000}$"}, {"maxItems": 50})
    server.script("ok")
    await ask(chat, tools=[ToolSpec(name="note", input_schema=limited)])
    sent = server.requests[0].body["tools"][0]["function"]["parameters"]
    assert sent == (schema_with({}, {}) if owner == "llamacpp" else limited)
