"""A question: all of it goes to the scrollback, and its options stay by the input box."""

import glob
import json
import time
from collections.abc import Iterator

from tadka_clients.cli.questions import keyed_options, notes
from tadka_clients.jsonrpc import Json
from tadka_clients.terminal.code import Highlighter, diff_lines
from tadka_clients.terminal.lines import (
    ACCENT,
    BOLD,
    DIM,
    NOTICE,
    Line,
    fitted,
    paragraph,
    safe,
    wrapped,
)
from tadka_clients.terminal.markdown import rendered
from tadka_protocol.text import one_line

SEEN_SECONDS, PAUSE_SECONDS = 0.3, 1.0
"""No key answers before the question has been up so long, and the typing has paused so long."""

_BAR: Line = [(NOTICE, "┃ ")]


class Asked:
    def __init__(self, question: Json) -> None:
        self.question = question
        self.id: str = question["questionId"]
        self.options = keyed_options(question)
        self.focused = False
        """The user has turned to it from a draft."""
        self._shown_at = time.monotonic()
        self._whole_command = f"bash({glob.escape(str(question.get('args', {}).get('command')))})"

    @property
    def takes_words(self) -> bool:
        return bool(self.question["kind"] == "ask")

    @property
    def takes_reason(self) -> bool:
        return "n" in self.options and "callId" in self.question and not self.takes_words

    def wait(self, typed_at: float) -> float:
        """Seconds until a key counts as an answer."""
        ready = max(self._shown_at + SEEN_SECONDS, typed_at + PAUSE_SECONDS)
        return 0 if self.focused else max(ready - time.monotonic(), 0)

    def body(self, room: int, cwd: str) -> Iterator[Line]:
        question, args = self.question, dict(self.question.get("args", {}))
        who = f"{question['agent']} asks: " if "agent" in question else ""
        is_command = question.get("tool") == "bash" and isinstance(args.get("command"), str)
        title = "Run this command?" if is_command else question["title"]
        yield from paragraph(who + title, room, BOLD, _BAR, _BAR)
        if is_command:
            shell = Highlighter("bash")
            for line in safe(args.pop("command")).split("\n"):
                yield from wrapped(
                    shell.line(line), room, [*_BAR, (DIM, "$ ")], [*_BAR, ("", "  ")], words=False
                )
        if diff := question.get("diff"):
            yield from ([*_BAR, *line] for line in diff_lines(diff, room - 2))
        elif question["kind"] == "permission":
            for name, value in args.items():
                if not isinstance(value, str) or value not in title:
                    text = f"{name}: {json.dumps(value, ensure_ascii=False)}"
                    yield from paragraph(text, room, "", _BAR, _BAR)
        if question["kind"] == "plan":
            for row in rendered(question.get("text", ""), room - 2):
                yield from wrapped(row, room, _BAR, _BAR, words=False)
        elif "text" in question:
            yield from paragraph(question["text"], room, "", _BAR, _BAR)
        named = f"{cwd}/{title.partition(' ')[2]}"
        paths = [path for path in question.get("paths", ()) if path != named]
        for line in [*paths, *(f"{note[0].upper()}{note[1:]}." for note in notes(question))]:
            yield from paragraph(line, room, DIM, _BAR, _BAR)

    def panel(self, room: int, *, armed: bool, has_draft: bool) -> Iterator[Line]:
        if not (armed or has_draft):
            return
        key_style, style = (f"{BOLD} {ACCENT}", "") if armed else (DIM, DIM)
        choices = [(key, option["label"]) for key, option in self.options.items()]
        choices += [("r", "Deny, and say why")] * self.takes_reason
        yield _BAR
        for key, label in choices:
            label = label.replace(self._whole_command, "this command")
            lead = [*_BAR, (key_style, f"{key}  ")]
            yield from paragraph(one_line(label, 200), room, style, lead, [*_BAR, ("", "   ")])
        if not armed:
            yield fitted([*_BAR, (BOLD, "Tab"), ("", " to answer; your draft is kept")], room)
        elif self.takes_words:
            words = "Or type your own answer" if self.options else "Type your answer"
            yield fitted([*_BAR, (DIM, words)], room)
