"""A question: all of it goes to the scrollback, and its options stay by the input box."""

import glob
import time
from collections.abc import Iterator

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.output import plural
from tadka_clients.questions import keyed_options, label_with_rule
from tadka_clients.terminal.code import Highlighter, diff_lines
from tadka_clients.terminal.lines import Line, clip, paragraph, safe, wrapped
from tadka_clients.terminal.markdown import rendered
from tadka_clients.terminal.styles import ACCENT, BOLD, DIM, NOTICE
from tadka_protocol.questions import argument_lines, command_of, note_lines
from tadka_protocol.text import one_line

SEEN_SECONDS, PAUSE_SECONDS = 0.3, 1.0
"""A key answers only once the question has been shown, and typing has paused, for this long."""
HOLD_SECONDS = 0.5
"""A key that is followed by another within this time was the start of a word, not an answer."""

_BAR: Line = [(NOTICE, "┃ ")]
_YES_OR_NO = [{"id": "once", "label": "Yes"}, {"id": "deny", "label": "No"}]
_SEND_COMMENTS = "/comments send"
_CONFIRMED = {
    "/merge": "Merge this?",
    "/merge settle": "Ask the agent to settle the conflict?",
    "/discard": "Drop this work?",
    "/cancel": "Cancel this run?",
    _SEND_COMMENTS: "Send your comments to the agent?",
}


def confirmation(text: str, line: str) -> Json:
    """Return the question whether to go ahead with the command `line`, whose preview is `text`."""
    title = _CONFIRMED.get(line) or _CONFIRMED.get(line.partition(" ")[0], "Go ahead?")
    question = {"questionId": line, "kind": "confirm", "title": title, "text": text}
    return question | {"options": _YES_OR_NO}


def sending_comments(count: int) -> tuple[str, str]:
    """Return the text and the command line with which a review offers to send its comments."""
    return f"{plural(count, 'comment')} would go as one prompt.", _SEND_COMMENTS


def declined(question: Json) -> str:
    """Return what to say when the user turns down a confirmation."""
    if question["questionId"] == _SEND_COMMENTS:
        return f"Your comments are kept, for {_SEND_COMMENTS}."
    return "Nothing was done."


class Question:
    def __init__(self, question: Json, *, has_draft: bool) -> None:
        self.event = question
        self.id: str = question["questionId"]
        self.options = keyed_options(question)
        self.focused = False
        """Whether the user has turned from a draft to the question, with Tab."""
        self.has_older_draft = has_draft
        """Whether the input box holds text that was typed before the question came."""
        self.held = ""
        """The key that was pressed, until a pause or Enter shows that it was meant."""
        self.rule: str | None = None
        """The rule that the user wrote in place of the offered one."""
        self.body_rows = 0
        self._shown_at = time.monotonic()
        self._whole_command = f"bash({glob.escape(str(question.get('args', {}).get('command')))})"

    @property
    def takes_text(self) -> bool:
        return bool(self.event["kind"] == "ask")

    @property
    def takes_draft(self) -> bool:
        """Whether the text in the input box is an answer to this question."""
        return self.takes_text and not self.has_older_draft

    @property
    def takes_reason(self) -> bool:
        is_for_model = "callId" in self.event or "tool" in self.event
        return "n" in self.options and is_for_model and not self.takes_text

    @property
    def choices(self) -> dict[str, str]:
        """The label of each key: the options, and the ways to add words to one."""
        choices = {key: option["label"] for key, option in self.options.items()}
        for key in choices.keys() & {"s", "a"}:
            choices[key] = label_with_rule(choices[key], self.event, self.rule)
        if self.takes_reason:
            choices["r"] = "Deny, and say why"
        if "rule" in self.event:
            choices["e"] = "Edit the rule"
        return choices

    @property
    def keys(self) -> list[str]:
        return [] if self.takes_text else [*self.choices]

    @property
    def needs_enter(self) -> bool:
        """Whether the held key waits for Enter. A stray letter must not give a lasting approval."""
        return self.held in ("s", "a")

    def seconds_until_armed(self, typed_at: float) -> float:
        """Return how long it is until a key counts as an answer."""
        ready = max(self._shown_at + SEEN_SECONDS, 0 if self.focused else typed_at + PAUSE_SECONDS)
        return max(ready - time.monotonic(), 0)

    def body(self, room: int, cwd: str) -> Iterator[Line]:
        """Yield the lines for the scrollback, which show all that an approval would cover."""
        question, command = self.event, command_of(self.event)
        asker = f"{question['agent']} asks: " if "agent" in question else ""
        title = "Run this command?" if question["title"] == f"bash {command}" else question["title"]
        yield from paragraph(asker + title, room, BOLD, _BAR, _BAR)
        if command:
            shell = Highlighter("bash")
            first, rest = [*_BAR, (DIM, "$ ")], [*_BAR, ("", "  ")]
            for line in safe(command).split("\n"):
                yield from wrapped(shell.line(line), room, first, rest, words=False)
        for line in argument_lines(question):
            yield from paragraph(line, room, "", _BAR, _BAR)
        if diff := question.get("diff"):
            yield from ([*_BAR, *line] for line in diff_lines(diff, room - 2))
        if question["kind"] == "plan":
            for row in rendered(question.get("text", ""), room - 2):
                yield from wrapped(row, room, _BAR, _BAR, words=False)
        elif "text" in question:
            yield from paragraph(question["text"], room, "", _BAR, _BAR)
        for line in note_lines(question, cwd):
            yield from paragraph(line, room, DIM, _BAR, _BAR)

    def panel(self, room: int, rows: int, *, armed: bool, has_draft: bool) -> Iterator[Line]:
        """Yield the options, which are drawn above the input box. `rows` is the screen's height."""
        armed = not self.has_older_draft if self.takes_text else armed
        if not (armed or has_draft):
            return
        yield _BAR
        if self.body_rows + len(self.choices) + 7 > rows:
            title = one_line(self.event["title"], room)
            more = f"Scroll up for all {self.body_rows:,} rows: {title}"
            yield clip([*_BAR, (BOLD, safe(more))], room)
        yield from self.option_lines(room, armed=armed)
        if not armed:
            yield clip([*_BAR, (BOLD, "Tab"), ("", " to answer; your draft is kept")], room)
        elif self.takes_text:
            words = "a number or your own answer" if self.options else "your answer"
            yield clip([*_BAR, (DIM, f"Type {words}, then Enter")], room)

    def option_lines(self, room: int, *, armed: bool) -> Iterator[Line]:
        """Yield each key with its label. Those that would not count now are dim."""
        for key, label in self.choices.items():
            is_lit = armed and self.held in ("", key)
            label = one_line(label.replace(self._whole_command, "this command"), 200)
            if self.needs_enter and is_lit:
                label += ": Enter confirms"
            lead = [*_BAR, (f"{BOLD} {ACCENT}" if is_lit else DIM, f"{key}  ")]
            yield from paragraph(label, room, "" if is_lit else DIM, lead, [*_BAR, ("", "   ")])
