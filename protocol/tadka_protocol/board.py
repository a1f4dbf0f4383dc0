"""Words a session's row, so that it reads the same wherever the board is shown.

Each function takes rows of `board/list` as JSON, and returns text that is safe for a terminal.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from tadka_protocol.text import harmless, one_line

HEADINGS = ("SESSION", "STATE", "TITLE", "BRANCH", "LINES", "COST", "CHECK", "STEP")
EMPTY = "No session runs, waits or has just ended."
STOPPED_SHORT = ("failed", "limit", "interrupted")
"""The ways for a run to end before its work is done, against the user's will."""


def status_word(session: Mapping[str, Any]) -> str:
    """Return a listed session's status, or how its last run ended if that stopped short."""
    last_run = session.get("lastRun")
    return str(last_run if last_run in STOPPED_SHORT else session["status"])


def cells(row: Mapping[str, Any]) -> dict[str, str]:
    """Return the text under each of the headings."""
    lines, cost = "?", row.get("cost")
    if "added" in row:
        lines = f"+{row['added']:,} -{row['removed']:,}" if row["added"] or row["removed"] else ""
    texts = (
        row["sessionId"],
        row["state"],
        one_line(row["title"], 40),
        one_line(row.get("branch", ""), 30),
        lines,
        "" if cost is None else "<$0.01" if 0 < cost < 0.01 else f"${cost:,.2f}",
        row.get("check", ""),
        one_line(row["step"], 80),
    )
    return dict(zip(HEADINGS, map(harmless, texts), strict=True))


def table(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the headings and the rows as aligned lines. A column that is empty is left out."""
    worded = [cells(row) for row in rows]
    columns = [[name, *(each[name] for each in worded)] for name in HEADINGS]
    padded = [_padded(column) for column in columns if any(column[1:])]
    return ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]


def _padded(column: list[str]) -> list[str]:
    widest = max(map(_width, column))
    return [text + " " * (widest - _width(text)) for text in column]


def _width(text: str) -> int:
    """Return how many columns of a terminal the text takes."""
    shown = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in shown)
