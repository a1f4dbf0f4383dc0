"""Rows that scroll and can be searched, laid out only as far as they are read."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice

from tadka_clients.terminal.lines import Line, continuation, plain

Body = Callable[[int], Iterable[Line]]
"""Lays out a page's lines for a width."""
_Cell = tuple[int, int]
"""The index of a row, and that of a character in it."""

ALL_THE_WAY = 10**9
_ROWS_AHEAD = 2_000
"""How far beyond the screen rows are laid out, so that a huge diff opens as fast as a small one."""
_ROWS_OF_A_MATCH = 5


class Page:
    """What the pager, the review and the board's sheets scroll through."""

    def __init__(self) -> None:
        self.sought: re.Pattern[str] | None = None
        """What to highlight."""
        self.fill(lambda _: ())

    def fill(self, body: Body, *, keep_place: bool = False) -> None:
        self._body, self._room = body, 0
        self._rows: list[Line] = []
        self._rest: Iterator[Line] = iter(())
        self._is_whole = False
        if not keep_place:
            self._top = self._jumped_to = 0

    def scroll(self, rows: int) -> None:
        self._top = max(self._top + rows, 0)

    def jump(self, is_wanted: Callable[[Line], object], step: int) -> bool:
        """Scroll to the next wanted row, or with a `step` of -1 to the previous one, if any."""
        return self._jump(lambda index: is_wanted(self._rows[index]), self._top + step, step)

    def find(self, step: int, *, skip: bool = True) -> bool:
        """Scroll to the next match of `sought` in the same way. `skip` leaves out the top row."""
        return self._jump(self._matches, self._top + step if skip else self._top, step)

    def last_above(self, is_wanted: Callable[[Line], object]) -> Line:
        """Return the nearest wanted row at or above the top of the screen, or an empty one."""
        return next(filter(is_wanted, reversed(self._rows[: self._top + 1])), [])

    def visible(self, room: int, height: int, last: Iterable[Line] = ()) -> tuple[list[Line], str]:
        """Return the rows on screen, and where they are if there are more. `last` ends the body."""
        if room != self._room:
            self._room, self._rows, self._rest = room, [], iter(self._body(room))
            self._is_whole, self._jumped_to = False, 0
        self._lay_out(self._top + height + _ROWS_AHEAD)
        rows = [*self._rows, *last]
        # As in less, a row that was jumped to is at the top even if little follows it.
        self._top = min(self._top, max(len(rows) - height, self._jumped_to))
        end = min(self._top + height, len(rows))
        starts = range(max(self._top - _ROWS_OF_A_MATCH, 0), min(end, len(self._rows)))
        found = {cell for index in starts for cell in self._matches(index)}
        shown = [_highlighted(rows[index], index, found) for index in range(self._top, end)]
        if len(shown) == len(rows):
            return shown, ""
        total = f"{len(rows):,}" if self._is_whole else "many"
        more = "↓ more · " if end < len(rows) else ""
        return shown, f"{more}rows {self._top + 1:,}-{end:,} of {total}"

    def _lay_out(self, wanted: int) -> None:
        if wanted > len(self._rows):
            self._rows += islice(self._rest, wanted - len(self._rows))
            self._is_whole = len(self._rows) < wanted

    def _jump(self, is_wanted: Callable[[int], object], start: int, step: int) -> bool:
        for index in count(start, step):
            if index + _ROWS_OF_A_MATCH >= len(self._rows) and not self._is_whole:
                self._lay_out(index + _ROWS_AHEAD)
            if not 0 <= index < len(self._rows):
                break
            if is_wanted(index):
                self._top = self._jumped_to = index
                return True
        return False

    def _matches(self, index: int) -> list[_Cell]:
        """Return the characters of the matches that begin in a row. They may wrap into others."""
        if not self.sought:
            return []
        parts = [(0, plain(self._rows[index]))]
        for row in self._rows[index + 1 : index + _ROWS_OF_A_MATCH]:
            if not (rest := continuation(row)):
                break
            parts.append(rest)
        matches = self.sought.finditer("".join(text for _, text in parts))
        if not (spans := [each.span() for each in matches if each.start() < len(parts[0][1])]):
            return []
        cells = [
            (number, start + at)
            for number, (start, text) in enumerate(parts, index)
            for at in range(len(text))
        ]
        return [cell for start, end in spans for cell in cells[start:end]]


def _highlighted(row: Line, index: int, found: set[_Cell]) -> Line:
    if not found:
        return row
    cells = enumerate((style, character) for style, text in row for character in text)
    return [(f"{s} reverse" if (index, at) in found else s, text) for at, (s, text) in cells]
