"""A short way for the providers' tests to hold a conversation with the scripted server."""

import asyncio
import json
from dataclasses import dataclass, field, replace
from typing import Any

from tadka.kernel.seams.provider import Provider, Request
from tadka.providers import Anthropic, Ollama, OpenAIChat, OpenAIResponses, Patience
from tadka_protocol.messages import Block, Image, Message, Text, ToolResult, ToolSpec
from tests.support.model_server import ModelServer

WIRES = {
    "anthropic": Anthropic,
    "openai": OpenAIChat,
    "openai-responses": OpenAIResponses,
    "ollama": Ollama,
}
QUICK = Patience(first_wait=0.001)
READ = ToolSpec(name="read", input_schema={"type": "object", "properties": {"path": {}}})
PNG = Image(
    media_type="image/png",
    data="iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==",
)


@dataclass
class Recorder:
    """A stream that shows what a client would: a retry wipes the text."""

    shown: str = ""
    thought: str = ""
    retries: list[tuple[str, float]] = field(default_factory=list)
    infos: list[str] = field(default_factory=list)
    active: asyncio.Event = field(default_factory=asyncio.Event)

    def text(self, text: str) -> None:
        self.shown += text
        self.active.set()

    def thinking(self, text: str) -> None:
        self.thought += text

    def retry(self, reason: str, wait_seconds: float) -> None:
        self.shown = self.thought = ""
        self.retries.append((reason, wait_seconds))
        self.active.set()

    def progress(self, title: str, done: int | None = None, total: int | None = None) -> None:
        self.infos.append(title)

    def info(self, text: str) -> None:
        self.infos.append(text)


def connect(server: ModelServer, wire: str, **options: Any) -> Provider:
    defaults = {"base_url": server.base_url(wire), "api_key": server.key, "patience": QUICK}
    return WIRES[wire](**(defaults | options))


def as_vendor(server: ModelServer, wire: str) -> Provider:
    """Connect to the scripted server as if it were the wire's own hosted vendor."""
    vendor = replace(WIRES[wire].vendor, url=server.base_url(wire))
    hosted = type("Hosted", (WIRES[wire],), {"vendor": vendor})
    return hosted(api_key=server.key, env={})


async def ask(
    provider: Provider, *messages: Message, stream: Recorder | None = None, **fields: Any
) -> Message:
    """The reply as the kernel would read it back from the log."""
    fields = {"model": "m", "system": "Be brief.", "tools": [READ]} | fields
    request = Request(messages=messages or [user("hi")], **fields)
    reply = await provider.complete(request, stream or Recorder())
    reply = reply.model_copy(update={"provider": provider.name, "model": request.model})
    return Message.model_validate_json(reply.model_dump_json())


def blocks(*parts: str | Block) -> list[Block]:
    return [Text(text=part) if isinstance(part, str) else part for part in parts]


def user(*parts: str | Block) -> Message:
    return Message(role="user", content=blocks(*parts))


def assistant(*parts: str | Block) -> Message:
    return Message(role="assistant", content=blocks(*parts))


def results(reply: Message, *parts: str | Block, is_error: bool = False) -> Message:
    content: list[Block] = [
        ToolResult(call_id=call.id, name=call.name, content=blocks(*parts), is_error=is_error)
        for call in reply.calls
    ]
    return Message(role="tool", content=content)


def sse(*events: dict[str, Any] | str) -> bytes:
    lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return "".join(f"data: {line}\n\n" for line in lines).encode()


def chunk(finish: str | None = None, **delta: Any) -> dict[str, Any]:
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
