"""A tool call: one line while it runs, and a short result once it has ended."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.deltas import text_of
from tadka_clients.output import plural
from tadka_clients.terminal.code import diff_counts, diff_lines
from tadka_clients.terminal.lines import Line, clip, length, output_lines, paragraph, safe, wrapped
from tadka_clients.terminal.styles import ACCENT, BAD, BOLD, DIM, GOOD
from tadka_protocol.text import one_line

RESULT_ROWS, DIFF_ROWS, LIVE_ROWS = 4, 24, 3
_COMMAND_TOOLS = ("bash", "job_output", "job_input", "job_stop")
_COUNTED_UNITS = {"read": "line", "find": "file", "search": "line"}


def spinner() -> str:
    return "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(time.time() * 10) % 10]


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s" if seconds < 10 else f"{seconds:.0f}s"
    return f"{seconds // 60:.0f}m {seconds % 60 // 1:.0f}s"


@dataclass
class Result:
    """The whole of a result that was shown only in part. Ctrl-O shows it."""

    title: str
    text: str
    is_diff: bool = False
    artifact: Json | None = None

    def lines(self, room: int) -> Iterator[Line]:
        yield from paragraph(self.title, room, BOLD, [(DIM, "▾ ")])
        if self.is_diff:
            yield from diff_lines(self.text, room)
        else:
            yield from ([("", line)] for line in output_lines(self.text))


@dataclass
class Call:
    tool: str
    title: str
    started: float
    parent: "Call | None" = None
    agent: str = ""
    """The sub-agent that makes the call. It is named only while several are at work."""
    output: str = ""
    is_announced: bool = False
    full_result: Result | None = field(default=None, init=False)

    @property
    def indent(self) -> str:
        return f"  {self.parent.indent}" if self.parent else ""

    def heading(self, mark: tuple[str, str], room: int, *notes: Line) -> Line:
        name, space, rest = safe(one_line(self.title, 400)).partition(" ")
        after: Line = [piece for note in notes if note for piece in (("", "  "), *note)]
        agent = (DIM, f"{safe(self.agent)}: " if self.agent else "")
        line = [("", self.indent), mark, ("", " "), agent, (BOLD, name), ("", space + rest)]
        return clip(line, max(room - length(after), 12)) + after

    def live(self, room: int) -> Iterator[Line]:
        elapsed = [(DIM, duration(max(time.time() - self.started, 0)))]
        yield self.heading((ACCENT, spinner()), room, elapsed)
        yield from (self._quoted(line, room) for line in output_lines(self.output)[-LIVE_ROWS:])

    def finished(self, event: Json, room: int, *, diff_is_shown: bool) -> Iterator[Line]:
        text, failed = text_of(event["content"]), event["isError"]
        lines, diff = output_lines(text.removesuffix("[Exit code 0]")), event.get("diff")
        seconds = event.get("time", 0) - self.started
        note: Line = diff_counts(diff) if diff else []
        if unit := (not failed and _COUNTED_UNITS.get(self.tool)):
            number = sum(1 for line in lines if not line.startswith(("[", "No ")))
            note = [(DIM, plural(number, unit))] if len(event["content"]) == 1 else []
        mark = (BAD, "✗") if failed else (GOOD, "●")
        yield self.heading(mark, room, note, [(DIM, duration(seconds))] if seconds >= 0.1 else [])
        result = Result(self.title, diff or text, bool(diff))
        if "artifactId" in event and not diff:
            result.artifact = {key: event[key] for key in ("sessionId", "artifactId")}
        if diff:
            rows = [] if diff_is_shown or self.parent else [*diff_lines(diff[:20_000], room)]
            yield from rows[:DIFF_ROWS]
            yield from self._more(len(rows) - DIFF_ROWS, room)
            self.full_result = result
        elif failed and self.tool not in _COMMAND_TOOLS:
            first = "\n".join(lines[:RESULT_ROWS])[:600]
            yield from paragraph(first, room, BAD, [("", f"{self.indent}  ")])
            self.full_result = result
        else:
            if not unit and (failed or not self.parent):
                yield from self.excerpt(lines, room)
            self.full_result = result if lines else None

    def excerpt(
        self, lines: list[str], room: int, max_rows: int = RESULT_ROWS, *, wrap: bool = False
    ) -> Iterator[Line]:
        """Yield the end of a command's output, where its verdict is, or the start of any other."""
        is_command, more = self.tool in _COMMAND_TOOLS, self._more(len(lines) - max_rows, room)
        if is_command:
            yield from more
        bar = [(DIM, f"{self.indent}  │ ")]
        for line in lines[-max_rows:] if is_command else lines[:max_rows]:
            rows = wrapped(clip([(DIM, line)], room * 10), room, bar, bar, words=False)
            yield from rows if wrap else [self._quoted(line, room)]
        if not is_command:
            yield from more

    def _more(self, count: int, room: int) -> list[Line]:
        return [self._quoted(f"… {count:,} more, Ctrl-O shows all", room)] if count > 0 else []

    def _quoted(self, text: str, room: int) -> Line:
        return clip([(DIM, f"{self.indent}  │ {text}")], room)
