"""OpenAI's Chat Completions, as OpenAI and the many compatible servers speak it."""

import json
import os
from collections.abc import Iterator, Mapping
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

OPENAI = Endpoint("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY")

_STOPS: dict[str | None, StopReason] = {"length": "length", "content_filter": "refusal"}
_REASONING_FIELDS = ("reasoning_content", "reasoning")


class OpenAIChat(Wire):
    """A Chat Completions server at `base_url`, or behind the Unix socket `socket`.

    With neither, `OPENAI_BASE_URL` and `OPENAI_API_KEY` are read.
    """

    path = "/chat/completions"

    def __init__(
        self,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        headers: Mapping[str, str] | None = None,
        name: str = "openai-chat",
        socket: str | os.PathLike[str] | None = None,
        extra_body: Mapping[str, Any] | None = None,
        patience: Patience | None = None,
    ) -> None:
        service = Service.at(OPENAI, name, base_url, api_key, headers, socket)
        super().__init__(service, extra_body, patience)

    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.service.key}"} if self.service.key else {}

    def body(self, request: Request) -> dict[str, Any]:
        messages: list[dict[str, Any]] = []
        if request.system.strip():
            messages.append({"role": "system", "content": request.system})
        for reply, blocks in turns(request.messages):
            if reply:
                own = reply.provider == self.name and reply.model == request.model
                messages.append(_assistant(blocks, own))
            else:
                messages.extend(_results_and_user(blocks))
        if any("reasoning_content" in message for message in messages):
            # DeepSeek wants the field beside every call, even one that was made without thinking.
            for message in messages:
                if "tool_calls" in message:
                    message.setdefault("reasoning_content", "")
        body = {
            "model": request.model,
            "messages": messages,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        return body

    def reader(self, body: dict[str, Any], stream: Stream) -> "_Reader":
        return _Reader(stream)


def schema_format(schema: Mapping[str, Any], name: str = "reply") -> dict[str, Any]:
    """The body's fields that constrain decoding to a JSON Schema, for `extra_body` or `body`."""
    wanted = {"name": name, "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": wanted}}


def _tool(tool: ToolSpec) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {}, **tool.input_schema}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _assistant(blocks: list[Block], own: bool) -> dict[str, Any]:
    """`own` says that this model wrote the reply, and so may be sent its private fields."""
    message: dict[str, Any] = {"role": "assistant"}
    texts, calls = [], []
    for block in blocks:
        if not isinstance(block, Text | Thinking | ToolCall):
            continue
        opaque = block.opaque if own and block.opaque else {}
        if isinstance(block, ToolCall):
            function = {"name": legal_name(block), "arguments": to_json(block.args).decode()}
            call = {"id": block.id, "type": "function", "function": function}
            calls.append(call | opaque.get("echo", {}))
            continue
        message |= opaque.get("echo", {})
        if isinstance(block, Text):
            texts.append(block.text)
        elif "field" in opaque:
            message[opaque["field"]] = block.text
    message["content"] = "".join(texts) or None
    if calls:
        message["tool_calls"] = calls
    return message


def _results_and_user(blocks: list[Block]) -> Iterator[dict[str, Any]]:
    parts: list[Text | Image] = []
    for block in blocks:
        if isinstance(block, Text | Image):
            parts.append(block)
        elif isinstance(block, ToolResult):
            content = output(block)
            # A result holds only text here, so its images go in the user message that follows.
            text = "\n".join(b.text if isinstance(b, Text) else "[image below]" for b in content)
            if images := [b for b in content if isinstance(b, Image)]:
                parts += [Text(text=f"From the result of {block.call_id}:"), *images]
            # The wire has no flag for a failure.
            text = f"Error: {text}" if block.is_error else text
            yield {"role": "tool", "tool_call_id": block.call_id, "content": text}
    texts = [part.text for part in parts if isinstance(part, Text)]
    if len(texts) < len(parts):
        yield {"role": "user", "content": [_part(part) for part in parts]}
    elif texts:
        # Servers without vision often take only a string.
        yield {"role": "user", "content": "\n\n".join(texts)}


def _part(part: Text | Image) -> dict[str, Any]:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    return {"type": "image_url", "image_url": {"url": f"data:{part.media_type};base64,{part.data}"}}


class _Reader:
    def __init__(self, stream: Stream) -> None:
        self.stop: str | None = None
        self.closed = False
        self._stream = stream
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._reasoning_field: str | None = None
        self._echo: dict[str, Any] = {}
        self._refused = False
        self._calls: list[CallDraft] = []
        self._by_index: dict[int | None, CallDraft] = {}
        self._usage: dict[str, Any] = {}

    def read(self, event: dict[str, Any]) -> bool:
        self._usage = event.get("usage") or self._usage
        if not event.get("choices"):
            return False
        choice = event["choices"][0]
        progress = self._delta(choice.get("delta") or {})
        stop = choice.get("finish_reason")
        if stop in ("error", "insufficient_system_resource"):
            raise Failed(f"it ended with {stop!r}")
        if stop and not self.stop:
            self.stop = str(stop)
            return True
        return progress

    def _delta(self, delta: dict[str, Any]) -> bool:
        progress = False
        for field in _REASONING_FIELDS:
            if thinking := delta.get(field):
                self._stream.thinking(well_formed(thinking))
                self._thinking.append(thinking)
                self._reasoning_field, progress = field, True
                # Some servers send the same text under both names.
                break
        if text := delta.get("content") or delta.get("refusal"):
            self._stream.text(well_formed(text))
            self._text.append(text)
            self._refused |= bool(delta.get("refusal"))
            progress = True
        for fragment in delta.get("tool_calls") or ():
            self._call(fragment)
            progress = True
        if details := delta.get("reasoning_details"):
            _merge_details(self._echo.setdefault("reasoning_details", []), details)
            progress = True
        if extra := delta.get("extra_content"):
            self._echo["extra_content"] = extra
        return progress

    def _call(self, fragment: dict[str, Any]) -> None:
        function = fragment.get("function") or {}
        call_id, name = str(fragment.get("id") or ""), function.get("name") or ""
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        index = fragment.get("index")
        call = self._by_index.get(index)
        if call and call_id and call_id != call.id and not name:
            # Without distinct indexes, only the id tells interleaved calls apart.
            call = next((earlier for earlier in self._calls if earlier.id == call_id), call)
        elif not call and index is None and self._calls and not name:
            call = self._calls[-1]
        if not call or _starts_another(call, call_id, name, arguments):
            call = self._by_index[index] = CallDraft()
            self._calls.append(call)
        call.id, call.name = call.id or call_id, call.name or name
        if arguments:
            call.arguments.append(arguments)
        if extra := fragment.get("extra_content"):
            call.opaque["echo"] = {"extra_content": extra}

    def message(self) -> Message:
        stop = "refusal" if self._refused else _STOPS.get(self.stop, "end")
        blocks: list[Block] = []
        if self._thinking or self._echo:
            opaque = {"field": self._reasoning_field, "echo": self._echo}
            opaque = {key: value for key, value in opaque.items() if value}
            blocks.append(Thinking(text=joined(self._thinking), opaque=opaque))
        if self._text:
            blocks.append(Text(text=joined(self._text)))
        for call in self._calls:
            if call.name or call.arguments:
                blocks.append(call.finish(cut=stop == "length" and call is self._calls[-1]))
        return assistant_message(blocks, stop, _usage(self._usage))


def _starts_another(call: CallDraft, call_id: str, name: str, arguments: str) -> bool:
    """Some servers give every call the same index; others repeat the name in each fragment."""
    if not name or not call.name:
        return False
    if name != call.name or (call_id and call.id and call_id != call.id):
        return True
    closed = bool(call.arguments) and call.arguments[-1].rstrip().endswith("}")
    return closed and arguments.lstrip().startswith("{") and not call.finish().invalid


def _merge_details(details: list[dict[str, Any]], fragments: list[dict[str, Any]]) -> None:
    """OpenRouter streams each piece of reasoning in fragments, and wants it back whole."""
    for fragment in fragments:
        last = details[-1] if details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(last.get("type", ""))
        if key and all(last.get(same) == fragment.get(same) for same in ("type", "index")):
            text = (last.get(key) or "") + (fragment.get(key) or "")
            last |= {name: value for name, value in fragment.items() if value} | {key: text}
        else:
            details.append(fragment)


def _usage(usage: dict[str, Any]) -> Usage:
    prompt = usage.get("prompt_tokens_details") or {}
    completion = usage.get("completion_tokens_details") or {}
    return Usage(
        input_tokens=usage.get("prompt_tokens") or 0,
        output_tokens=usage.get("completion_tokens") or 0,
        cache_read_tokens=prompt.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
        cache_write_tokens=prompt.get("cache_write_tokens") or 0,
        reasoning_tokens=completion.get("reasoning_tokens") or 0,
    )
