"""The board's rows as a table. A narrow screen gives each session two lines."""

from collections import Counter
from collections.abc import Iterator

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.terminal.lines import Line, clip, length, safe
from tadka_clients.terminal.styles import ACCENT, BAD, BOLD, DIM, GOOD, NOTICE
from tadka_protocol.board import STOPPED_SHORT, cells, step_text
from tadka_protocol.text import one_line

_MARKS = {
    "waiting": (f"{BOLD} {NOTICE}", "?"),
    "running": (ACCENT, "●"),
    "done": (GOOD, "✓"),
    "merged": (DIM, "→"),
    **dict.fromkeys(STOPPED_SHORT, (f"{BOLD} {BAD}", "✗")),
}
_FIGURES = ("LINES", "COST", "CHECK")
_WIDE_ROOM, _MIN_TITLE, _MAX_BRANCH = 109, 16, 28
_GAP = 2


class Table:
    """Draws the sessions' rows in columns that fit the screen."""

    def __init__(self, rows: list[Json], room: int) -> None:
        """Work out the columns' widths from all the rows, so that scrolling moves none."""
        self.lines_per_row = 1 if room >= _WIDE_ROOM else 2
        self._room = room
        self._cells = [_cells(row) for row in rows]
        names = ["STATE", "TITLE", "BRANCH", *_FIGURES, "STEP"]
        if self.lines_per_row == 2:
            names = ["STATE", "TITLE", *_FIGURES]
        widest = {name: max(length(each[name]) for each in self._cells) for name in names}
        widths = {name: max(most, len(name)) for name, most in widest.items() if most}
        widths["STATE"] = max(widths["STATE"], len("? waiting"))
        if "BRANCH" in widths:
            widths["BRANCH"] = min(widths["BRANCH"], _MAX_BRANCH)

        def left_for(*flexible: str) -> int:
            taken = sum(width for name, width in widths.items() if name not in flexible)
            return room - taken - _GAP * len(widths)

        if "STEP" in widths:
            widths["TITLE"] = min(widths.get("TITLE", 0), left_for("TITLE", "STEP") // 2)
            widths["STEP"] = left_for("STEP")
        elif "TITLE" in widths:
            widths["TITLE"] = max(left_for("TITLE"), _MIN_TITLE)
        self._widths = {name: widths[name] for name in names if name in widths}

    def headings(self) -> Line:
        return self._line({name: [(DIM, name)] for name in self._widths}, "  ")

    def row(self, index: int, *, is_selected: bool) -> Iterator[Line]:
        row = dict(self._cells[index])
        if is_selected:
            row["TITLE"] = [(f"{BOLD} {ACCENT}", text) for _, text in row["TITLE"]]
        yield self._line(row, "› " if is_selected else "  ")
        if self.lines_per_row == 2:
            indent = ("", " " * (self._widths["STATE"] + 2 * _GAP))
            branch = clip(row["BRANCH"], self._room // 3)
            dot = (DIM, " · " if length(branch) and length(row["STEP"]) else "")
            yield clip([indent, *branch, dot, *row["STEP"]], self._room)

    def _line(self, row: dict[str, Line], cursor: str) -> Line:
        line: Line = []
        for name, width in self._widths.items():
            cell = clip(row[name], max(width, len(name)))
            padding = ("", " " * (width - length(cell)))
            line += [("", " " * _GAP) if line else (f"{BOLD} {ACCENT}", cursor)]
            line += [padding, *cell] if name == "COST" else [*cell, padding]
        return clip(line, self._room)


def summary(rows: list[Json]) -> Line:
    """Count the sessions in each state, and add up their cost."""
    line: Line = []
    for state, count in Counter(row["state"] for row in rows).items():
        line += [(DIM, " · "), (_mark(state)[0], f"{count:,} {safe(state)}")]
    if (cost := sum(row.get("cost", 0) for row in rows)) >= 0.01:
        line += [(DIM, f" · ${cost:,.2f}")]
    return line[1:]


def _mark(state: str) -> tuple[str, str]:
    return _MARKS.get(state, (DIM, "-"))


def _cells(row: Json) -> dict[str, Line]:
    worded, (style, mark) = cells(row), _mark(row["state"])
    added, space, removed = worded["LINES"].partition(" ")
    step_style = BAD if row["state"] in STOPPED_SHORT else DIM if row["status"] == "idle" else ""
    return {
        "STATE": [(style, f"{mark} {worded['STATE']}")],
        "TITLE": [("", safe(one_line(row["title"], 200)))],
        "BRANCH": [(DIM, worded["BRANCH"])],
        "LINES": [(GOOD if removed else DIM, added), ("", space), (BAD, removed)],
        "COST": [(DIM, worded["COST"])],
        "CHECK": [(GOOD if worded["CHECK"] == "passed" else BAD, worded["CHECK"])],
        "STEP": [(step_style, safe(step_text(row, 400)))],
    }
