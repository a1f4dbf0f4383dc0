"""Showing what a notebook's cell printed and drew, in a few short lines."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tadka.kernel.screen import as_shown

_MAX_LINES = 20
"""The most lines of one output. A longer one keeps its two ends."""
_MAX_CELL_LINES = 60
_MAX_WIDTH = 200
_BASE64 = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]+")
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXTS = ("text/markdown", "text/plain", "text/latex")


class OutputLine(NamedTuple):
    text: str
    image: str | None = None
    """The image that the line stands for, in base64."""


def output_lines(outputs: Any) -> list[OutputLine]:
    """Describe a cell's outputs. What is not in the shape of an output is passed over."""
    if not isinstance(outputs, list):
        return []
    lines = [line for each in outputs if isinstance(each, dict) for line in _describe(each)]
    return _ends(lines, _MAX_CELL_LINES)


def joined(text: Any) -> str | None:
    """Return a notebook's text, which is a string or a list of them, or None if it is neither."""
    if isinstance(text, list) and all(isinstance(part, str) for part in text):
        return "".join(text)
    return text if isinstance(text, str) else None


def _describe(output: dict[str, Any]) -> Iterator[OutputLine]:
    data = output.get("data")
    if output.get("output_type") == "error":
        traceback = output.get("traceback")
        frames = traceback if isinstance(traceback, list) else []
        summary = f"{output.get('ename')}: {output.get('evalue')}"
        yield from _brief("\n".join(map(str, frames)) or summary)
    elif not isinstance(data, dict):
        yield from _brief(joined(output.get("text")) or "")
    elif kind := next((kind for kind in _IMAGES if kind in data), None):
        yield OutputLine(f"[{kind}]", joined(data[kind]))
    elif kind := next((kind for kind in _TEXTS if kind in data), None):
        yield from _brief(joined(data[kind]) or "")
    elif data:
        yield from _brief(f"[{', '.join(data)}]")


def _brief(text: str) -> list[OutputLine]:
    text = _BASE64.sub("…", as_shown(text)).rstrip()
    lines = [line.rstrip() for line in text.split("\n")] if text else []
    cut = [line if len(line) <= _MAX_WIDTH else f"{line[:_MAX_WIDTH]}…" for line in lines]
    return _ends([OutputLine(line) for line in cut], _MAX_LINES)


def _ends(lines: list[OutputLine], limit: int) -> list[OutputLine]:
    if len(lines) <= limit + 1:
        return lines
    note = OutputLine(f"[{len(lines) - limit:,} lines of output are left out]")
    return [*lines[: limit // 2], note, *lines[-limit // 2 :]]
