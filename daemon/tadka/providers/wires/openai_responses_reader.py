"""Reads a stream of OpenAI's Responses API."""

from dataclasses import dataclass, field
from typing import Any

from tadka.kernel.seams.provider import Stream
from tadka.providers.models.facts import Facts
from tadka.providers.request.exchange import Reported
from tadka.providers.request.reply import CallDraft, assistant_message, joined, well_formed
from tadka_protocol.messages import Block, Message, StopReason, Text, Thinking, Usage

_DELTAS = {
    "response.output_text.delta": "message",
    "response.refusal.delta": "message",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.function_call_arguments.delta": "function_call",
}


@dataclass
class _Draft:
    item: dict[str, Any]
    fragments: list[str] = field(default_factory=list)
    done: bool = False


class ResponsesReader:
    def __init__(self, stream: Stream, facts: Facts) -> None:
        self.stop: str | None = None
        self.closed = False
        self._stream, self._facts = stream, facts
        self._drafts: list[_Draft] = []
        self._by_key: dict[object, _Draft] = {}
        self._refused = False
        self._response: dict[str, Any] = {}

    def read(self, event: dict[str, Any]) -> bool:
        match kind := event.get("type"):
            case str() if kind in _DELTAS:
                self._refused |= kind == "response.refusal.delta"
                self._add(self._find_or_open(event, {"type": _DELTAS[kind]}), event["delta"])
            case "response.output_item.added":
                self._open(event, event["item"])
            case "response.output_item.done":
                self._close(self._find_or_open(event, event["item"]), event["item"])
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                self._add(self._find_or_open(event, {"type": "reasoning"}), "\n\n")
            case "response.completed" | "response.incomplete":
                self._response = event["response"]
                details = self._response.get("incomplete_details") or {}
                self.stop, self.closed = details.get("reason") or kind, True
                if not self._drafts:  # The server streamed no items.
                    for item in self._response.get("output") or ():
                        self._close(self._open({}, item), item)
            case "response.failed":
                raise Reported(event["response"].get("error") or {"message": "The reply failed"})
            case "error":
                raise Reported(event)
            case None if "output" in event:  # The server has ignored `stream`.
                status = event.get("status") or "completed"
                return self.read({"type": f"response.{status}", "response": event})
            case _:
                return False
        return True

    def _keys(self, event: dict[str, Any], item: dict[str, Any]) -> list[object]:
        """List the keys to find an item by. A server may give its index, its id or its call id."""
        keys = event.get("output_index"), event.get("item_id"), item.get("id"), item.get("call_id")
        return [(item["type"], key) for key in (*keys, "the latest") if key is not None]

    def _open(self, event: dict[str, Any], item: dict[str, Any]) -> _Draft:
        self._drafts.append(draft := _Draft(item))
        self._by_key |= dict.fromkeys(self._keys(event, item), draft)
        return draft

    def _find_or_open(self, event: dict[str, Any], item: dict[str, Any]) -> _Draft:
        known = (self._by_key.get(key) for key in self._keys(event, item))
        return next((d for d in known if d and not d.done), None) or self._open(event, item)

    def _add(self, draft: _Draft, fragment: str) -> None:
        draft.fragments.append(fragment)
        if draft.item["type"] == "message":
            self._stream.text(well_formed(fragment))
        elif draft.item["type"] == "reasoning":
            self._stream.thinking(well_formed(fragment))

    def _close(self, draft: _Draft, item: dict[str, Any]) -> None:
        """Replace a draft's item with the finished one, which alone has all of the reasoning."""
        draft.item, draft.done = item, True
        if item.get("arguments"):
            draft.fragments = [item["arguments"]]
        elif not draft.fragments and item["type"] in ("message", "reasoning"):
            for part in item.get("summary") or item.get("content") or ():
                self._refused |= part.get("type") == "refusal"
                self._add(draft, part.get("text") or part.get("refusal") or "")

    def message(self) -> Message:
        usage = _usage(self._response.get("usage") or {})
        stop: StopReason = "end"
        if self._refused or self.stop == "content_filter":
            stop = "refusal"
        elif self.stop != "response.completed" or self._hit_limit(usage):
            stop = "length"
        blocks: list[Block] = []
        for draft in self._drafts:
            item, text = draft.item, joined(draft.fragments)
            labels = {key: item[key] for key in ("id", "phase", "namespace") if item.get(key)}
            if item["type"] == "reasoning":
                whole = {key: v for key, v in item.items() if key != "status" and v is not None}
                blocks.append(Thinking(text=text, opaque={"item": whole} if draft.done else None))
            elif item["type"] == "message" and text:
                blocks.append(Text(text=text, opaque={"item": labels} if labels else None))
            elif item["type"] == "function_call":
                opaque = {"item": labels} if labels else {}
                call = CallDraft(item.get("call_id") or "", item["name"], draft.fragments, opaque)
                blocks.append(call.finish(cut=stop == "length" and draft is self._drafts[-1]))
        return assistant_message(blocks, stop, usage)

    def _hit_limit(self, usage: Usage) -> bool:
        """Return whether a limit cut the reply. Ollama and llama.cpp still say "completed"."""
        limit = self._facts.output_limit or self._response.get("max_output_tokens")
        if limit and usage.output_tokens >= limit:
            return True
        window, total = self._facts.context_window, usage.input_tokens + usage.output_tokens
        return bool(window and usage.input_tokens < window <= total)


def _usage(usage: dict[str, Any]) -> Usage:
    prompt = usage.get("input_tokens_details") or {}
    return Usage(
        input_tokens=usage.get("input_tokens") or 0,
        output_tokens=usage.get("output_tokens") or 0,
        cache_read_tokens=prompt.get("cached_tokens") or 0,
        cache_write_tokens=prompt.get("cache_write_tokens") or 0,
        reasoning_tokens=(usage.get("output_tokens_details") or {}).get("reasoning_tokens") or 0,
    )
