"""What surrounds the body of a full screen: its heading, its rule and its list of keys."""

from collections.abc import Iterator

from tadka_clients.terminal.lines import Line, clip, length
from tadka_clients.terminal.styles import ACCENT, BOLD, DIM

Hint = tuple[str, str, bool]
"""A key, what it does, and whether it would do that now."""


def heading(name: str, about: Line, place: str, room: int) -> Line:
    """Return the top row. `place` is on its right, if there is room."""
    line = [(ACCENT, "▌ "), (BOLD, name), ("", "  "), *about]
    right = clip([(DIM, place)], max(room - length(line) - 2, room // 3))
    line = clip(line, room - length(right) - 2 if place else room)
    return [*line, ("", " " * (room - length(line) - length(right))), *right]


def padded(lines: list[Line], height: int) -> list[Line]:
    return lines[:height] + [[] for _ in range(height - len(lines))]


def rule(label: str, style: str, room: int) -> Line:
    end = [(style, f" {label} "), (DIM, "──")] if label else []
    return clip([(DIM, "─" * (room - length(end))), *end], room)


def key_lines(hints: list[Hint], room: int) -> Iterator[Line]:
    """Yield the keys, never parting one from its label. Those that do nothing now are dim."""
    line: Line = []
    for key, label, is_lit in hints:
        hint = (
            [(f"{BOLD} {ACCENT}", key), ("", f" {label}")] if is_lit else [(DIM, f"{key} {label}")]
        )
        if line and length(line) + length(hint) > room:
            yield line
            line = []
        line += [*hint, ("", "  ")]
    yield line
