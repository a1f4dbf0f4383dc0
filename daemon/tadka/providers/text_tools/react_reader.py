"""Reads a reply in the ReAct format as it streams, and shows only what is meant for the user.

A marker such as `Thought:` at the start of a line opens a section, so the start of each line is
held back until it can't be a marker. Everything from the first thing that looks like a call is held
back too. At the end `find_calls` decides whether it was a call. If not, it is shown after all.
"""

import re
from collections.abc import Sequence
from typing import Literal

from tadka.kernel.seams.provider import Stream
from tadka.providers.request.reply import joined
from tadka.providers.request.stream_wrappers import Relay
from tadka.providers.text_tools.parse_calls import LEAD, OPENING, find_calls
from tadka_protocol.messages import Block, Text, Thinking, ToolCall, ToolSpec

MAX_INVENTED = 2000
"""How many characters of an invented result to wait through, to get the usage at the end."""

_SECTION = re.compile(rf"{LEAD}(thought|final answer)\**:\**[ \t]*", re.IGNORECASE)
_OBSERVATION = re.compile(rf"\}}[\s`]*\n{LEAD}observation\**:", re.IGNORECASE)
_MARKERS = ("thought:", "final answer:", "action input:", "action:", "```")
_LONGEST_MARKER = 32


class InventedResults(Exception):
    """Raised to end the request of a model that goes on inventing tool results."""


class ReactReader(Relay):
    def __init__(self, stream: Stream, tools: Sequence[ToolSpec]) -> None:
        super().__init__(stream)
        self._tools = {tool.name: tool for tool in tools}
        self._reset()

    def _reset(self) -> None:
        self._section: Literal["text", "thought", "answer"] = "text"
        self._line: str | None = ""
        """The start of a line, while it may be a marker."""
        self._call_text: list[str] = []
        self._expects_calls = True
        self._received = 0
        self._recent = ""
        self._invented_at: int | None = None
        self._gap = ""
        """Whitespace and fences that are held back until words follow them."""
        self._answer: list[str] = []
        self._thought: list[str] = []

    def retry(self, reason: str, wait_seconds: float) -> None:
        self._reset()
        super().retry(reason, wait_seconds)

    def text(self, text: str) -> None:
        self._received += len(text)
        self._read(text)
        if self._call_text and self._invented_at is None:
            self._recent = self._recent[-64:] + text
            self._invented_at = self._received if _OBSERVATION.search(self._recent) else None
        elif self._invented_at and self._received - self._invented_at > MAX_INVENTED:
            self._invented_at = 0
            if find_calls(joined(self._call_text), self._tools, cut=False, after_prose=False)[1]:
                raise InventedResults

    @property
    def is_answering(self) -> bool:
        """Whether the final answer has begun, in which nothing is a call."""
        return self._section == "answer"

    def finish(self, *, cut: bool, tagged: Sequence[ToolCall] = ()) -> list[Block]:
        """Return the reply's blocks.

        Args:
            cut: Whether the output limit ended the reply.
            tagged: The calls in tags that followed the text. They count if the text has none.
        """
        self._classify_line()
        held = joined(self._call_text)
        calls: list[ToolCall] = []
        self._call_text, self._expects_calls, self._line = [], False, ""
        if held:
            end, calls = find_calls(held, self._tools, cut=cut, after_prose=bool(self._answer))
            self._read(held[:end])
            self._classify_line()
        thought = joined(self._thought).strip()
        if not calls:
            gap, self._gap = self._gap, ""
            self._add_answer(gap)
            calls = [*tagged]
        if not calls and not cut and self._section == "thought":
            # The answer had no marker, so take all but the thought's first line as the answer.
            thought, _, rest = thought.partition("\n")
            if not rest and not self._answer:
                thought, rest = "", thought
            self._add_answer(rest if self._gap else f"\n{rest}")
        blocks: list[Block] = [Thinking(text=thought)] if thought else []
        if self._answer:
            blocks.append(Text(text=joined(self._answer)))
        return [*blocks, *calls]

    def _read(self, text: str) -> None:
        for piece in re.findall(r"[^\n]*\n|[^\n]+", text):
            if self._call_text or self._line is None or self._section == "answer":
                self._add(piece)
            else:
                self._line += piece
                if piece.endswith("\n") or not _may_be_marker(self._line):
                    self._classify_line()
            if piece.endswith("\n"):
                self._line = ""

    def _classify_line(self) -> None:
        line, self._line = self._line or "", None
        if self._expects_calls and OPENING.match(line):
            fence, self._gap = self._gap, ""
            self._call_text.append(fence + line)
        elif section := _SECTION.match(line):
            self._section = "thought" if section[1].lower() == "thought" else "answer"
            self._add(line[section.end() :])
        elif self._section == "text" and re.fullmatch(r" *```\w*\s*\n", line):
            self._gap += line  # It is not shown if it turns out to open a call.
        else:
            self._add(line)

    def _add(self, text: str) -> None:
        if self._call_text:
            self._call_text.append(text)
        elif self._section != "thought":
            self._add_answer(text)
        elif text:
            self._thought.append(text)
            self.stream.thinking(text)

    def _add_answer(self, text: str) -> None:
        """Stream part of the answer. Trailing space waits, so the stream matches the final text."""
        if words := text.rstrip():
            self._answer.append(self._gap + words if self._answer else (self._gap + words).lstrip())
            self.stream.text(self._answer[-1])
            self._gap = ""
        self._gap += text[len(words) :]


def _may_be_marker(start: str) -> bool:
    if (section := _SECTION.match(start)) and section.end() < len(start):
        return False
    word = re.sub(r"^[ *#\d.)\[-]*|\*", "", start).lower()
    possible = any(each.startswith(word) or word.startswith(each) for each in _MARKERS)
    return possible and len(start) < _LONGEST_MARKER
