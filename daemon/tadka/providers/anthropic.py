"""Anthropic's Messages API."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from tadka.kernel.provider import Request, Stream
from tadka.providers.exchange import Failed
from tadka.providers.history import legal_name, output, turns
from tadka.providers.reply import CallDraft, assistant_message, joined, well_formed
from tadka.providers.retries import Patience
from tadka.providers.service import Endpoint, Service
from tadka.providers.wire import Wire
from tadka_protocol.messages import (
    Block,
    Image,
    Message,
    StopReason,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
)

ANTHROPIC = Endpoint("https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY")
API_VERSION = "2026-10-21"
MAX_TOKENS = 32_000
"""The API requires a limit, and every model from Claude 4 on accepts this one."""

_STOPS: dict[str | None, StopReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "pause",
    "refusal": "refusal",
}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "input_json_delta": "partial_json",
}


class Anthropic(Wire):
    """A Messages server at `base_url`.

    Without it, `ANTHROPIC_BASE_URL` and `ANTHROPIC_API_KEY` are read.
    """

    path = "/v1/messages"

    def __init__(
        self,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        headers: Mapping[str, str] | None = None,
        name: str = "anthropic",
        extra_body: Mapping[str, Any] | None = None,
        patience: Patience | None = None,
    ) -> None:
        service = Service.at(ANTHROPIC, name, base_url, api_key, headers)
        super().__init__(service, extra_body, patience)

    def headers(self) -> dict[str, str]:
        headers = {"anthropic-version": API_VERSION}
        if key := self.service.key:
            headers["authorization"] = f"Bearer {key}"
            if self.service.base_url != ANTHROPIC.url:
                # Some compatible servers know only the older header.
                headers["x-api-key"] = key
        return headers

    def body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {"model": request.model, "max_tokens": MAX_TOKENS, "stream": True}
        if request.system.strip():
            body["system"] = request.system
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        messages: list[dict[str, Any]] = []
        body["messages"] = messages
        prefix = _Prefix(self.name, body)
        for reply, blocks in turns(request.messages):
            role = "assistant" if reply else "user"
            messages.append({"role": role, "content": list(_content(blocks, prefix))})
        return body

    def reader(self, body: dict[str, Any], stream: Stream) -> "_Reader":
        return _Reader(stream, _Prefix(self.name, body))


class _Prefix:
    """A digest of all that a body holds so far.

    A signature is valid only for the provider and model that made it, after the very system
    prompt, tools and messages that it followed. So a thinking block keeps the digest of its
    request, and is sent back only where the digest is the same.
    """

    def __init__(self, provider: str, body: dict[str, Any]) -> None:
        self._provider, self._body = provider, body
        self._hash = hashlib.sha256()
        self._hashed: int | None = None

    def digest(self) -> str:
        body = self._body
        if self._hashed is None:
            head = [self._provider, body["model"], body.get("system"), body.get("tools")]
            self._hash.update(to_json(head))
        for message in body["messages"][self._hashed :]:
            self._hash.update(to_json(message))
        self._hashed = len(body["messages"])
        return self._hash.hexdigest()[:16]


def _tool(tool: ToolSpec) -> dict[str, Any]:
    schema = {"type": "object", **tool.input_schema}
    return {"name": tool.name, "description": tool.description, "input_schema": schema}


def _content(blocks: list[Block], prefix: _Prefix) -> Iterator[dict[str, Any]]:
    for block in blocks:
        if isinstance(block, Text | Image):
            yield _part(block)
        elif isinstance(block, ToolCall):
            name = legal_name(block)
            yield {"type": "tool_use", "id": block.id, "name": name, "input": block.args}
        elif isinstance(block, ToolResult):
            content = [_part(part) for part in output(block)]
            result = {"type": "tool_result", "tool_use_id": block.call_id, "content": content}
            yield {**result, "is_error": True} if block.is_error else result
        elif isinstance(block, Thinking):
            signed = block.opaque or {}
            if signed.get("prefix") != prefix.digest():
                continue
            if "data" in signed:
                yield {"type": "redacted_thinking", "data": signed["data"]}
            else:
                yield {"type": "thinking", "thinking": block.text, "signature": signed["signature"]}


def _part(part: Text | Image) -> dict[str, Any]:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    source = {"type": "base64", "media_type": part.media_type, "data": part.data}
    return {"type": "image", "source": source}


@dataclass
class _Draft:
    """A block as it started, and the fragments that have come since."""

    start: dict[str, Any]
    fragments: list[str] = field(default_factory=list)
    signature: str = ""


class _Reader:
    def __init__(self, stream: Stream, prefix: _Prefix) -> None:
        self.stop: str | None = None
        self.closed = False
        self._stream, self._prefix = stream, prefix
        self._drafts: list[_Draft] = []
        # Compatible servers overlap their blocks, so each delta is routed by its index.
        self._by_index: dict[int, _Draft] = {}
        self._usage: dict[str, Any] = {}
        self._explanation: str | None = None

    def read(self, event: dict[str, Any]) -> bool:
        match event.get("type"):
            case "content_block_delta":
                draft, delta = self._by_index[event["index"]], event["delta"]
                if key := _DELTA_FIELDS.get(delta["type"]):
                    self._add(draft, key, delta[key])
                elif delta["type"] == "signature_delta":
                    draft.signature += delta["signature"]
            case "content_block_start":
                draft = self._by_index[event["index"]] = _Draft(event["content_block"])
                self._drafts.append(draft)
                for key in ("text", "thinking"):
                    self._add(draft, key, draft.start.get(key))
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._count(event.get("usage"))
                self._end(event.get("delta") or {})
            case "message_stop":
                self.closed = True
            case _:
                return False
        return True

    def _add(self, draft: _Draft, key: str, fragment: str | None) -> None:
        if not fragment:
            return
        draft.fragments.append(fragment)
        if key == "text":
            self._stream.text(well_formed(fragment))
        elif key == "thinking":
            self._stream.thinking(well_formed(fragment))

    def _count(self, usage: dict[str, Any] | None) -> None:
        """The figures are running totals, and one that is null keeps its earlier value."""
        self._usage |= {key: value for key, value in (usage or {}).items() if value is not None}

    def _end(self, delta: dict[str, Any]) -> None:
        stop = delta.get("stop_reason")
        if stop in ("schema_enforcement_failed", "server_timeout"):
            raise Failed(f"it ended with {stop!r}")
        self.stop = stop or self.stop
        self._explanation = (delta.get("stop_details") or {}).get("explanation")

    def message(self) -> Message:
        stop = _STOPS.get(self.stop, "end")
        blocks: list[Block] = []
        for draft in self._drafts:
            if block := self._block(draft, cut=stop == "length" and draft is self._drafts[-1]):
                blocks.append(block)
        if stop == "refusal" and self._explanation:
            self._stream.info(f"The provider refused: {well_formed(self._explanation)}")
        return assistant_message(blocks, stop, _usage(self._usage))

    def _block(self, draft: _Draft, cut: bool) -> Block | None:
        start = draft.start
        match start["type"]:
            case "text" if draft.fragments:
                return Text(text=joined(draft.fragments))
            case "thinking":
                signature = draft.signature or start.get("signature")
                signed = {"signature": signature, "prefix": self._prefix.digest()}
                return Thinking(text=joined(draft.fragments), opaque=signed if signature else None)
            case "redacted_thinking":
                signed = {"data": start["data"], "prefix": self._prefix.digest()}
                return Thinking(text="", opaque=signed)
            case "tool_use":
                whole = [to_json(start["input"]).decode()] if start.get("input") else []
                call = CallDraft(start.get("id") or "", start["name"], draft.fragments or whole)
                return call.finish(cut=cut)
        return None


def _usage(usage: dict[str, Any]) -> Usage:
    read = usage.get("cache_read_input_tokens", 0)
    written = usage.get("cache_creation_input_tokens", 0)
    return Usage(
        input_tokens=usage.get("input_tokens", 0) + read + written,
        output_tokens=usage.get("output_tokens", 0),
        cache_read_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=usage.get("output_tokens_details", {}).get("thinking_tokens") or 0,
    )
