"""Words a session's row, so that it reads the same wherever the board is shown.

Rows are those of `board/list`, as JSON. The text is safe for a terminal.
"""

import time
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
    texts = (
        row["sessionId"],
        row["state"],
        one_line(row["title"], 40),
        one_line(row.get("branch", ""), 30),
        lines_text(row.get("added"), row.get("removed")),
        cost_text(row.get("cost") or None),
        row.get("check", ""),
        step_text(row, 80),
    )
    return dict(zip(HEADINGS, map(harmless, texts), strict=True))


def step_text(row: Mapping[str, Any], width: int) -> str:
    """Return a row's step. Once it has taken a minute, the minutes come first."""
    minutes = (time.time() - since) // 60 if (since := row.get("stepStartedAt")) else 0
    return one_line(f"{minutes:.0f}m · {row['step']}" if minutes > 0 else row["step"], width)


def lines_text(added: int | None, removed: int | None) -> str:
    if added is None:
        return "?"
    return f"+{added:,} -{removed:,}" if added or removed else ""


def cost_text(cost: float | None) -> str:
    return "" if cost is None else "<$0.01" if 0 < cost < 0.01 else f"${cost:,.2f}"


def table(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the board's headings and rows as lines."""
    return aligned([cells(row) for row in rows])


def aligned(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """Return texts by heading as aligned lines, the headings first. An empty column is left out."""
    columns = [[name, *(row[name] for row in rows)] for name in (rows[0] if rows else ())]
    padded = [_padded(column) for column in columns if any(column[1:])]
    return ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]


def _padded(column: list[str]) -> list[str]:
    widest = max(map(_width, column))
    return [text + " " * (widest - _width(text)) for text in column]


def _width(text: str) -> int:
    """Return how many columns of a terminal the text takes."""
    shown = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in shown)
