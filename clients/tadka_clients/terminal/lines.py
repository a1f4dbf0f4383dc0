"""Styled lines, and fitting them to a width. `room` is always the width in terminal cells."""

import re
from collections.abc import Iterator

from prompt_toolkit.utils import get_cwidth

from tadka_clients.terminal.styles import DIM
from tadka_protocol.text import harmless

Line = list[tuple[str, str]]
"""Pairs of a style and a text, whose control characters are already escaped."""

_AFTER_WORD, _WITHIN_WORD = "[after-word]", "[within-word]"
"""The styles of an empty text that marks where a row goes on with the line of the row above."""
_WORD = re.compile(r" +|[^ ]+")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


def safe(text: str) -> str:
    """Escape control characters, and expand tabs."""
    return harmless(text).expandtabs(4)


def output_lines(text: str) -> list[str]:
    """Split a program's output into lines, without colours or a progress bar's earlier states."""
    lines = _COLOUR.sub("", text).rstrip().split("\n") if text.strip() else []
    return [safe(line.rstrip("\r").rpartition("\r")[2]) for line in lines]


def width(text: str) -> int:
    # U+FE0F asks for the emoji form of the character before it, which takes two cells.
    return len(text) if text.isascii() else sum(map(get_cwidth, text)) + text.count("\ufe0f")


def length(line: Line) -> int:
    return sum(width(text) for _, text in line)


def plain(line: Line) -> str:
    return "".join(text for _, text in line)


def clip(line: Line, room: int) -> Line:
    """Cut a line that is too long, and end it with an ellipsis."""
    line = [(style, text[: room * 2]) for style, text in line]
    if length(line) <= room:
        return line
    return [*next(wrapped(line, room - 1, words=False)), (DIM, "…")]


def wrapped(
    line: Line,
    room: int,
    first: Line | None = None,
    rest: Line | None = None,
    *,
    words: bool = True,
) -> Iterator[Line]:
    """Break a line into rows, with the prefix `first` on the first and `rest` on the others.

    Without `words`, a row may break anywhere, and no space is dropped.
    """
    first = first or []
    rest = [("", " " * length(first))] if rest is None else rest
    row, used, space = [*first], 0, max(room - length(first), 8)
    for piece in _words(line) if words else ([part] for part in line):
        size = length(piece)
        if words and used and used + size > space and (size <= space or piece[0][1][0] == " "):
            yield _trimmed(row)
            row, used = [*rest, (_AFTER_WORD, "")], 0
            if piece[0][1][0] == " ":
                continue
        for style, text in piece:
            at = 0
            while (end := _end_within(text, at, space - used)) < len(text):
                yield [*row, (style, text[at:end])]
                row, used, at = [*rest, (_WITHIN_WORD, "")], 0, end
            row.append((style, text[at:]))
            used += width(text[at:])
    yield row


def continuation(row: Line) -> tuple[int, str] | None:
    """If a row goes on with a wrapped line, return its text of that line and where that starts.

    A space that was dropped at the break is put back, one place before the text.
    """
    for index, (style, _) in enumerate(row):
        if style in (_AFTER_WORD, _WITHIN_WORD):
            gap = " " if style == _AFTER_WORD else ""
            return len(plain(row[:index])) - len(gap), gap + plain(row[index:])
    return None


def paragraph(
    text: str, room: int, style: str = "", first: Line | None = None, rest: Line | None = None
) -> Iterator[Line]:
    """Escape and wrap any text, keeping the indent of each of its lines."""
    rest = [("", " " * length(first or []))] if rest is None else rest
    for line in safe(text).split("\n"):
        indent = min(len(line) - len(line.lstrip(" ")), room // 2)
        pad = [("", " " * indent)]
        yield from wrapped([(style, line[indent:])], room, [*(first or ()), *pad], [*rest, *pad])
        first = rest


def _words(line: Line) -> Iterator[Line]:
    """Split a line into words and gaps. A word may span styles, like a bold one with its comma."""
    word: Line = []
    for style, text in line:
        for part in _WORD.findall(text):
            if word and " " in (part[0], word[0][1][0]):
                yield word
                word = []
            word.append((style, part))
    if word:
        yield word


def _end_within(text: str, start: int, cells: int) -> int:
    """Return the index up to which `text[start:]` fits in this many cells."""
    if text[start : start + cells + 1].isascii():
        return min(len(text), start + max(cells, 0))
    for at in range(start, len(text)):
        if (cells := cells - width(text[at])) < 0 and text[at] != "\ufe0f":
            return at
    return len(text)


def _trimmed(row: Line) -> Line:
    return row[:-1] if row and not row[-1][1].strip() else row
