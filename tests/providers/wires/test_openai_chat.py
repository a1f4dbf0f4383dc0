"""What is particular to Chat Completions, and to the servers that bend it."""

import tempfile

import pytest

from tadka.providers import OpenAIChat
from tests.providers.talk import ask, chunk, results, sse, user
from tests.support.model_server import ModelServer, Reply, call

A, B = '{"path":"a"}', '{"path":"b"}'


def part(index, call_id, name, arguments, **more):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": call_id, "function": function, **more}])


FRAGMENTS = {
    "one index for all": [(0, "a", "read", A), (0, "b", "read", B)],
    "no index": [(None, "a", "read", A), (None, "b", "read", ""), (None, None, None, B)],
    "no id": [(0, "", "read", A), (0, "", "read", B)],
    "one id for all": [(0, "x", "read", A), (1, "x", "read", B)],
    "interleaved": [(0, "a", "read", ""), (1, "b", "read", ""), (0, "", "", A), (1, "", "", B)],
    "told by id": [(0, "a", "read", ""), (0, "b", "read", ""), (0, "a", "", A), (0, "b", "", B)],
    "name repeated": [(0, "a", "read", A[:5]), (0, "a", "read", A[5:]), (1, "b", "read", B)],
    "new id each time": [(0, "a", "read", A[:5]), (0, "z", None, A[5:]), (1, "b", "read", B)],
    "objects": [(0, "a", "read", {"path": "a"}), (1, "b", "read", {"path": "b"})],
}


@pytest.mark.parametrize("fragments", FRAGMENTS.values(), ids=FRAGMENTS)
async def test_two_calls_stay_two_however_they_are_fragmented(server, chat, fragments):
    server.script(Reply(raw=sse(*(part(*each) for each in fragments), chunk("stop"), "[DONE]")))
    calls = [(made.name, made.args) for made in (await ask(chat)).calls]
    assert calls == [("read", {"path": "a"}), ("read", {"path": "b"})]


async def test_keep_alives_and_null_fields_are_ignored(server, chat):
    noise = [{"choices": []}, {"choices": None, "error": None}, {"choices": [{"delta": None}]}]
    noise += ["", "ping", chunk(content=None, tool_calls=None, refusal=None)]
    events = sse(*noise, chunk(content="a\u2028b"), *noise, chunk("stop"), "[DONE]")
    server.script(Reply(raw=b": OPENROUTER PROCESSING\n\n" + events))
    assert (await ask(chat)).text == "a\u2028b"


@pytest.mark.parametrize("ending", [sse(chunk("stop")), sse("[DONE]"), b"data: [DONE]"])
async def test_either_ending_is_enough(server, chat, ending):
    server.script(Reply(raw=sse(chunk(content="whole")) + ending))
    assert (await ask(chat)).text == "whole"


async def test_a_finish_reason_of_error_is_retried(server, chat):
    server.script(Reply("half", stop="error"), "whole")
    assert (await ask(chat)).text == "whole"


async def test_a_refusal_keeps_its_words(server, chat):
    server.script(Reply(raw=sse(chunk(refusal="I can't."), chunk("stop"), "[DONE]")))
    reply = await ask(chat)
    assert (reply.text, reply.stop_reason) == ("I can't.", "refusal")


async def test_usage_that_repeats_is_counted_once(server, chat):
    usage = {"prompt_tokens": 9, "completion_tokens": 4}
    usage["completion_tokens_details"] = {"reasoning_tokens": 3}
    events = [chunk(content="a") | {"usage": usage}, chunk("stop") | {"usage": usage}]
    server.script(Reply(raw=sse(*events, {"choices": [], "usage": None}, "[DONE]")))
    used = (await ask(chat)).usage
    assert (used.input_tokens, used.output_tokens, used.reasoning_tokens) == (9, 4, 3)


async def test_private_fields_go_back_unchanged_and_only_to_their_model(server, chat):
    extra = {"google": {"thought_signature": "sig"}}
    detail = {"type": "reasoning.text", "index": 0}
    events = [
        chunk(reasoning="Le", reasoning_details=[detail | {"text": "Le"}]),
        chunk(reasoning="t's", reasoning_details=[detail | {"text": "t's"}]),
        chunk(reasoning_details=[detail | {"signature": "s"}]),
        part(0, "a", "read", A),
        chunk(tool_calls=[{"extra_content": extra}]),
    ]
    server.script(Reply(raw=sse(*events, chunk("stop"), "[DONE]")), "ok", "ok")
    reply = await ask(chat)
    await ask(chat, user("hi"), reply, results(reply, "x"))
    await ask(chat, user("hi"), reply, results(reply, "x"), model="another")
    own, other = (heard.body["messages"][2] for heard in server.requests[1:])
    assert own["reasoning"] == "Let's"
    assert own["reasoning_details"] == [detail | {"text": "Let's", "signature": "s"}]
    assert own["tool_calls"][0]["extra_content"] == extra
    assert other.keys() == {"role", "content", "tool_calls"}
    assert other["tool_calls"][0].keys() == {"id", "type", "function"}


async def test_once_a_model_has_reasoned_every_call_carries_the_field(server, chat):
    server.script(Reply(thinking="Hmm.", calls=[call("read")]), call("read"), "ok")
    history = [user("hi")]
    for _ in range(3):
        reply = await ask(chat, *history)
        history += [reply, results(reply, "x")]
    sent = server.requests[-1].body["messages"]
    assert [m["reasoning_content"] for m in sent if m["role"] == "assistant"] == ["Hmm.", ""]


async def test_a_server_on_a_unix_socket_can_be_asked_for_a_schema():
    schema = {"type": "object"}
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer(socket=f"{folder}/s", key=None) as server,
    ):
        server.script("{}")
        provider = OpenAIChat(socket=f"{folder}/s", extra_body=OpenAIChat.schema_fields(schema))
        assert (await ask(provider)).text == "{}"
    assert server.requests[0].body["response_format"]["json_schema"]["schema"] == schema
