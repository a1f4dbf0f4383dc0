"""The scripted server, and the bodies that Tadka sends it, against the official packages."""

import json
from functools import cache
from pkgutil import resolve_name

import httpx
import pytest
from pydantic import TypeAdapter

from tadka.providers import ModelFacts
from tadka_protocol.messages import ToolSpec
from tests.providers.talk import PNG, ask, assistant, connect, results, user
from tests.support.lazy import LazyModule
from tests.support.model_server import ModelServer, Reply, Result, call

anthropic, ollama, openai = map(LazyModule, ("anthropic", "ollama", "openai"))

FULL = Reply("Let me look.", "Hmm.", [call("read", path="a")], usage=(30, 7), cached=20)
HI = {"role": "user", "content": "hi"}
BODIES = {
    "anthropic": "anthropic.types.message_create_params:MessageCreateParamsStreaming",
    "openai": "openai.types.chat.completion_create_params:CompletionCreateParamsStreaming",
    "openai-responses": (
        "openai.types.responses.response_create_params:ResponseCreateParamsStreaming"
    ),
}
EVENTS = {
    "anthropic": "anthropic.types:RawMessageStreamEvent",
    "openai": "openai.types.chat:ChatCompletionChunk",
    "openai-responses": "openai.types.responses:ResponseStreamEvent",
}
hosted = pytest.mark.parametrize("wire", BODIES)


@cache
def adapter_for(name):
    return TypeAdapter(resolve_name(name))


@pytest.fixture
def official(server, wire):
    """A client from the wire's official package."""
    make = anthropic.Anthropic if wire == "anthropic" else openai.OpenAI
    with make(base_url=server.base_url(wire), api_key=server.key, max_retries=0) as client:
        yield client


@pytest.fixture
def events(wire):
    def events(client, messages):
        if wire == "anthropic":
            return list(
                client.messages.create(model="m", max_tokens=9, stream=True, messages=messages)
            )
        if wire == "openai":
            return list(client.chat.completions.create(model="m", stream=True, messages=messages))
        return list(client.responses.create(model="m", stream=True, store=False, input=messages))

    return events


@pytest.mark.parametrize("wire", ["openai-responses"])
@pytest.mark.slow
def test_the_openai_package_completes_a_round_trip_of_responses(server, official, events):
    server.script(FULL, "done")
    with official.responses.stream(model="m", input=[HI], store=False) as stream:
        response = stream.get_final_response()
    made = response.output[-1]
    assert (response.output_text, made.arguments) == ("Let me look.", '{"path": "a"}')
    result = {"type": "function_call_output", "call_id": made.call_id, "output": "x"}
    events(official, messages=[HI, *(item.to_dict() for item in response.output), result])
    assert server.requests[1].results == [Result(made.call_id, "x")]


def test_the_ollama_package_reads_a_reply_and_an_error(server):
    server.script(FULL, Reply("half", error="Overloaded"))
    with ollama.Client(server.url, headers={"authorization": f"Bearer {server.key}"}) as client:
        parts = [part.message for part in client.chat("m", [HI], stream=True)]
        with pytest.raises(ollama.ResponseError, match="Overloaded"):
            list(client.chat("m", [HI], stream=True))
    assert "".join(part.content for part in parts) == "Let me look."
    assert parts[-2].tool_calls[0].function.arguments == {"path": "a"}


@pytest.mark.parametrize("wire", ["anthropic"])
@pytest.mark.slow
def test_the_anthropic_package_completes_a_tool_round_trip(server, official, events):
    server.script(FULL, "done")
    with official.messages.stream(model="m", max_tokens=9, messages=[HI]) as stream:
        message = stream.get_final_message()
    thinking, text, use = message.content
    assert (thinking.thinking, text.text, use.input) == ("Hmm.", "Let me look.", {"path": "a"})
    assert (message.usage.input_tokens, message.usage.output_tokens) == (10, 7)
    result = {"type": "tool_result", "tool_use_id": use.id, "content": "x"}
    events(official, messages=[HI, message.to_param(), {"role": "user", "content": [result]}])
    assert server.requests[1].results == [Result(use.id, "x")]


@pytest.mark.parametrize("wire", ["openai"])
@pytest.mark.slow
def test_the_openai_package_completes_a_tool_round_trip(server, official, events):
    server.script(FULL, "done")
    options = {"include_usage": True}
    with official.chat.completions.stream(model="m", messages=[HI], stream_options=options) as s:
        completion = s.get_final_completion()
    message = completion.choices[0].message
    [made] = message.tool_calls
    assert (message.content, made.function.arguments) == ("Let me look.", '{"path": "a"}')
    assert completion.usage.total_tokens == 37
    result = {"role": "tool", "tool_call_id": made.id, "content": "x"}
    events(official, messages=[HI, message, result])
    assert server.requests[1].results == [Result(made.id, "x")]


@hosted
@pytest.mark.slow
def test_every_event_fits_the_official_types(server, wire, official, events):
    server.script(FULL)
    adapter = adapter_for(EVENTS[wire])
    assert len([adapter.validate_python(e.to_dict()) for e in events(official, messages=[HI])]) > 5


@hosted
@pytest.mark.slow
def test_the_official_packages_recognise_the_errors(server, wire, official, events):
    package = anthropic if wire == "anthropic" else openai
    server.script(Reply(status=429), Reply("half", error="Overloaded"))
    with pytest.raises(package.RateLimitError):
        events(official, messages=[HI])
    with pytest.raises(package.APIError, match="Overloaded"):
        events(official, messages=[HI])
    with pytest.raises(package.AuthenticationError):
        events(official.with_options(api_key="wrong"), messages=[HI])
    with pytest.raises(package.BadRequestError, match="no reply left"):
        events(official, messages=[HI])


def plain(value):
    """Pydantic checks an `Iterable` field only as it is read."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value if isinstance(value, str | int | None) else [plain(item) for item in value]


async def second_body(server, wire, model, effort):
    # Thinking on Chat Completions is an extension, which OpenAI's types do not have.
    server.script(Reply("Look.", calls=FULL.calls) if wire == "openai" else FULL, "done")
    provider = connect(server, wire, models={model: ModelFacts(max_output_tokens=9000)})
    fields = {"model": model, "effort": effort, "session_id": "s"}
    history = [user("hi", PNG), assistant("Another model's."), user("go")]
    reply = await ask(provider, *history, **fields)
    await ask(provider, *history, reply, results(reply, "x", PNG, is_error=True), **fields)
    return server.requests[1].body


@pytest.mark.parametrize("effort", [None, "none", "max"])
@pytest.mark.parametrize(
    ("wire", "model"),
    [
        *(("anthropic", f"claude-{name}") for name in ("haiku-4-5", "opus-5", "sonnet-5-5")),
        *(
            ("openai", "gpt-5.4"),
            ("openai-responses", "gpt-5.4"),
            ("openai-responses", "gpt-6.2-sol"),
        ),
    ],
)
@pytest.mark.slow
async def test_tadkas_bodies_fit_the_official_types(server, wire, model, effort):
    body = await second_body(server, wire, model, effort)
    adapter = adapter_for(BODIES[wire])
    assert plain(adapter.validate_python(body)) == body


@pytest.mark.parametrize("wire", ["anthropic", "openai-responses"])
@pytest.mark.parametrize("loader", ["search_tools", "read"])
@pytest.mark.slow
async def test_late_tools_fit_the_official_types(server, wire, loader):
    server.script(call(loader), "done")
    provider = connect(server, wire, models={"m": ModelFacts(late_tools=True)})
    tools = [ToolSpec(name="search_tools"), ToolSpec(name="read")]
    reply = await ask(provider, tools=tools)
    history = user("hi"), reply, results(reply, "x")
    await ask(provider, *history, tools=tools, loaded_by={"read": reply.calls[0].id})
    heard = server.requests[1]
    assert heard.messages[-1].loaded or heard.messages[-2].loaded
    assert plain(adapter_for(BODIES[wire]).validate_python(heard.body)) == heard.body


async def test_tadkas_bodies_fit_ollamas_types(server):
    body = await second_body(server, "ollama", "m", "high")
    read = resolve_name("ollama._types:ChatRequest").model_validate(body)
    for sent in body["messages"]:
        fields = {key: value for key, value in sent.items() if key != "images"}
        assert ollama.Message.model_validate(fields).role == sent["role"]
        assert sent.keys() - ollama.Message.model_fields.keys() <= {"tool_call_id"}
    assert (read.think, read.tools[0].function.name) == (True, "read")
    # The server's own types have these two and `tool_call_id`, which the package lacks.
    assert body.keys() - type(read).model_fields.keys() == {"truncate", "shift"}


def said(role, *content):
    return {"role": role, "content": list(content)}


def use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "read", "input": {}}


def calls(*ids, arguments="{}"):
    function = {"name": "read", "arguments": arguments}
    made = [{"id": each, "type": "function", "function": function} for each in ids]
    return {"role": "assistant", "tool_calls": made}


TEXT = {"type": "text", "text": "x"}
USED = said("assistant", use("a"))
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "x"}
FORGED = {"type": "thinking", "thinking": "x", "signature": "forged"}
TOOL = {"role": "tool", "tool_call_id": "a", "content": "x"}
REFUSED = [
    ("anthropic", {"max_tokens": None}, "max_tokens"),
    ("anthropic", {"temperature": None}, "temperature"),
    ("anthropic", {"tools": [{"name": "a.b", "input_schema": {}}]}, "pattern"),
    ("anthropic", [HI, USED, HI], "without `tool_result`"),
    ("anthropic", [HI, USED, said("user", TEXT, RESULT)], "immediately after"),
    ("anthropic", [said("user", RESULT)], "unexpected"),
    ("anthropic", [HI, USED, said("user", RESULT), USED, said("user", RESULT)], "unique"),
    ("anthropic", [HI, said("assistant", use("functions.read:0")), HI], "pattern"),
    ("anthropic", [said("user", TEXT | {"text": " "})], "non-empty"),
    ("anthropic", [HI, said("assistant"), HI], "non-empty"),
    ("anthropic", [HI, said("assistant", FORGED, TEXT), HI], "signature"),
    ("anthropic", [HI, said("assistant", TEXT)], "prefill"),
    ("anthropic", [HI | {"content": "\ud800"}], "not valid JSON"),
    ("openai", {"tools": []}, "empty array"),
    ("openai", {"tools": [{"function": {"name": "a.b", "parameters": {}}}]}, "pattern"),
    ("openai", {"tools": [{"function": {"name": "a", "parameters": {}}}]}, "Invalid schema"),
    ("openai", {"model": "gpt-5.4", "max_tokens": 9}, "Unsupported parameter"),
    ("openai", [HI, calls("a"), HI, TOOL], "must be followed"),
    ("openai", [HI, TOOL], "must be a response"),
    ("openai", [HI, calls("a", "a"), TOOL], "Duplicate"),
    ("openai", [HI, calls("a" * 41)], "40 characters"),
    ("openai", [HI, calls("a", arguments='{"cut'), TOOL], "malformed"),
    ("openai", [HI, {"role": "assistant", "content": None}, HI], "expected a string"),
]


@pytest.mark.parametrize(("wire", "change", "words"), REFUSED)
def test_the_server_refuses_what_the_services_refuse(server, wire, change, words):
    body = {"model": "m", "stream": True, "messages": [HI], "max_tokens": 9}
    body |= change if isinstance(change, dict) else {"messages": change}
    path = "/v1/messages" if wire == "anthropic" else "/v1/chat/completions"
    headers = {"authorization": f"Bearer {server.key}", "anthropic-version": "2026-10-21"}
    response = httpx.post(
        server.url + path, content=json.dumps(body), headers=headers, verify=False, trust_env=False
    )
    assert response.status_code == 400
    assert words in response.json()["error"]["message"]
    assert (len(server.refusals), server.requests) == (1, [])


def test_a_mistake_in_respond_fails_the_test():
    def use_server():
        with ModelServer(key=None) as server:
            server.respond = lambda heard: heard.results[0].text
            body = {"model": "m", "stream": True, "messages": [HI]}
            httpx.post(f"{server.url}/v1/chat/completions", json=body, trust_env=False)

    with pytest.raises(IndexError):
        use_server()
