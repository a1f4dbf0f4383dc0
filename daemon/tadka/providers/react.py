"""Reads a reply in the ReAct format as it streams, and shows only what is meant for the user.

A line that starts with a marker opens a section. Until a line can't be one, it is held back.
Once a call has been written, prose is dropped and an observation or an answer ends the reading:
the model has seen no result yet, so it has made them up. The `<tool_call>` tags that many open
models were trained on are read too.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import to_json

from tadka.kernel.provider import Stream
from tadka.providers.relay import Relay
from tadka.providers.reply import CallDraft, joined, well_formed
from tadka_protocol.messages import Block, Text, Thinking, ToolCall, ToolSpec

FORMAT = 'Action: the name of the tool\nAction Input: {"argument": "value"}'
MAX_INVENTED = 2000
"""How many made-up characters are waited out, for the usage that comes at the end."""

_MARKERS = ("thought", "action input", "action", "observation", "final answer")
_MARKER = re.compile(
    rf"[ *#]{{0,8}}(?:({'|'.join(_MARKERS)})\**:\**[ \t]*|(<tool_call>))", re.IGNORECASE
)
_NAME = re.compile(r"""[\s`*"'\[]*([\w.-]*)[`*"'\]]*""")
_DECIDED_AFTER = 32


class Rambling(Exception):
    """Ends the request of a model that goes on inventing results."""


@dataclass
class _Call:
    head: list[str] = field(default_factory=list)
    """What follows `Action:`. It is empty inside `<tool_call>`."""
    body: list[str] = field(default_factory=list)


class ReactReader(Relay):
    def __init__(self, stream: Stream, tools: Sequence[ToolSpec]) -> None:
        super().__init__(stream)
        self._tools = {tool.name: tool for tool in tools}
        self._start()

    def _start(self) -> None:
        self._section: Literal["text", "thought", "call", "answer", "invented"] = "text"
        self._held: str | None = ""
        """The start of a line, while it may be a marker."""
        self._fenced = False
        self._heard = self._invented = 0
        self._gap = ""
        self._said: list[str] = []
        self._thought: list[str] = []
        self._calls: list[_Call] = []
        self._writing: list[str] = []

    def retry(self, reason: str, wait_seconds: float) -> None:
        self._start()
        super().retry(reason, wait_seconds)

    def text(self, text: str) -> None:
        self._read(text)
        if self._invented > MAX_INVENTED:
            raise Rambling

    def catch_up(self, whole: str) -> None:
        """Read what a provider returned and did not stream."""
        if not self._heard:
            self._read(whole)

    def finish(self, *, cut: bool) -> list[Block]:
        self._decide()
        calls = [self._call(c, cut and c is self._calls[-1]) for c in self._calls]
        if not calls:
            held, self._gap = self._gap, ""
            self._say(held)
        thought = joined(self._thought).strip()
        if not (calls or self._said or cut):
            self._say(thought)  # It is all that the model said.
            thought = ""
        blocks: list[Block] = [Thinking(text=thought)] if thought else []
        return [*blocks, *[Text(text=joined(self._said))] * bool(self._said), *calls]

    def _read(self, text: str) -> None:
        self._heard += len(text)
        for piece in re.findall(r"[^\n]*\n|[^\n]+", text):
            if self._held is None or self._section in ("answer", "invented"):
                self._add(piece)
            else:
                self._held += piece
                if piece.endswith("\n") or not self._undecided(self._held):
                    self._decide()
            if piece.endswith("\n"):
                self._held = ""

    def _undecided(self, start: str) -> bool:
        word = start.lstrip(" *#").lower()
        if word.startswith(("action:", "action*")):
            return len(start) < 100  # The tool's name tells a call from prose.
        if (marker := _MARKER.match(start)) and marker.end() < len(start):
            return False
        starts = (*_MARKERS, "<tool_call>", "```")
        possible = any(each.startswith(word) or word.startswith(each) for each in starts)
        return possible and len(start) < _DECIDED_AFTER

    def _decide(self) -> None:
        line, self._held = self._held or "", None
        marker = _MARKER.match(line)
        kind = (marker[1] or marker[2]).lower() if marker else None
        rest = line[marker.end() :] if marker else line
        name = _name(rest)[0]
        if kind == "action" and name.lower() in ("none", "n") and name not in self._tools:
            return
        if kind == "action":
            # Prose may start so too, but then neither names a tool nor is one word.
            is_call = name in self._tools or (not self._fenced and len(rest[:60].split()) <= 1)
            kind = kind if is_call else None
        elif not self._calls and (self._fenced or kind == "observation"):
            kind = None
        match kind:
            case "action" | "<tool_call>":
                self._calls.append(call := _Call())
                self._section = "call"
                self._writing = call.head if kind == "action" else call.body
            case "action input":
                if not self._calls or self._calls[-1].body:
                    self._calls.append(_Call(head=[" "]))
                self._section, self._writing = "call", self._calls[-1].body
            case "observation" | "final answer":
                self._section = "invented" if self._calls else "answer"
            case "thought":
                self._section = "thought"
            case _:
                rest = line
                if self._section == "text" and line.lstrip().startswith("```"):
                    self._fenced = not self._fenced
                    if self._fenced:  # It is not shown if it turns out to hold a call.
                        self._gap += line
                        return
        self._add(rest)

    def _add(self, text: str) -> None:
        match self._section:
            case "call":
                self._writing.append(text)
            case "thought":
                self._thought.append(text)
                self.stream.thinking(text)
            case "invented":
                self._invented += len(text)
            case _:
                self._say(text)

    def _say(self, text: str) -> None:
        """Space is held back until words follow it, so the text is the same as was streamed."""
        words = text.rstrip()
        if words:
            self._said.append(self._gap + words if self._said else (self._gap + words).lstrip())
            self.stream.text(self._said[-1])
            self._gap = ""
        self._gap += text[len(words) :]

    def _call(self, written: _Call, cut: bool) -> ToolCall:
        name, after_name = _name(joined(written.head))
        text = (joined(written.body) or after_name).strip()
        call = ToolCall(name=name)
        try:
            args = self._arguments(name, text, cut and self._section == "call")
            if not written.head:
                call.name, args = str(args.get("name", "")), args.get("arguments", {})
            given = args if isinstance(args, str) else to_json(args).decode()
            call = CallDraft(name=well_formed(call.name), arguments=[given]).finish()
        except (ValueError, RecursionError) as error:
            call.invalid = f"Its input can't be read: {error}."
            if cut and self._section == "call":
                call.invalid = CallDraft(arguments=["{"]).finish(cut=True).invalid
        if not call.name:
            call.invalid = call.invalid or "It names no tool."
        if call.invalid:
            call.invalid += f" Write a call in exactly this form:\n{FORMAT}"
            call.opaque = {"written": text[:500]}
        return call

    def _arguments(self, name: str, text: str, cut: bool) -> Any:
        """One JSON object, whatever stands around it. Its strings may hold raw line breaks."""
        if "{" in text:
            return json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
        tool = self._tools.get(name)
        if cut or (tool and tool.input_schema.get("required")):
            raise ValueError("it is not a JSON object")
        return {}


def _name(head: str) -> tuple[str, str]:
    """The tool's name without its decoration, and what follows it."""
    match = _NAME.match(head)
    assert match is not None
    return match[1].rstrip("."), head[match.end() :]
