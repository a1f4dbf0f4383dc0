"""Which of a session's events and prompts its rewinds have taken back."""

from collections.abc import Iterator

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.deltas import text_of
from tadka_clients.terminal.lines import Line, clip, safe
from tadka_clients.terminal.styles import DIM, NOTICE
from tadka_protocol.text import one_line

_MAX_NAMED = 5


def standing(events: list[Json]) -> list[Json]:
    """Return the events that no later rewind of the conversation has taken back."""
    kept, last = [], float("inf")
    for event in reversed(events):
        if event["seq"] <= last:
            kept.append(event)
            if event["type"] == "rewound" and event["conversation"]:
                last = event["at"]
    return kept[::-1]


class UndonePrompts:
    """Names the prompts that a rewind takes back, since the scrollback can't be rewritten."""

    def __init__(self) -> None:
        self._events: list[Json] = []
        """The prompts and the rewinds so far."""

    def add(self, event: Json) -> None:
        is_prompt = event["type"] == "message" and event["message"]["role"] == "user"
        if is_prompt or event["type"] == "rewound":
            self._events.append(event)

    def lines(self, room: int) -> Iterator[Line]:
        """Yield what the event that was added last has undone, or has brought back."""
        before, after = _prompts(self._events[:-1]), _prompts(self._events)
        for label, style, texts in (
            ("Undone", f"{DIM} strike", [text for seq, text in before.items() if seq not in after]),
            ("Redone", "", [text for seq, text in after.items() if seq not in before]),
        ):
            for text in texts[:_MAX_NAMED]:
                yield clip([(NOTICE, f"{label}: "), (style, safe(one_line(text, room)))], room)
            if len(texts) > _MAX_NAMED:
                yield [(DIM, f"and {len(texts) - _MAX_NAMED:,} more")]


def _prompts(events: list[Json]) -> dict[int, str]:
    messages = (event for event in standing(events) if event["type"] == "message")
    return {event["seq"]: text_of(event["message"]["content"]) for event in messages}
