"""A page that covers the board's rows and scrolls: a question, a diff or a preview."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import islice

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.terminal.lines import Line
from tadka_clients.terminal.styles import DIM

Body = Callable[[int], Iterable[Line]]
"""Lays out a sheet's lines for a width."""

_ROWS_AHEAD = 2_000
"""How far beyond the screen rows are laid out, so that a huge diff opens as fast as a small one."""


class Sheet:
    """A scrolling page about one session, laid out only as far as it is read."""

    def __init__(self, name: str, session: Json) -> None:
        """`session` has the `title` and any `branch` of the session that this is about."""
        self.name, self.session = name, session
        self.on_answer: Callable[[Json], Awaitable[None]] | None = None
        self.clear()

    def clear(self) -> None:
        self.fill(lambda _: [[(DIM, "One moment…")]])

    def fill(self, body: Body) -> None:
        self._body, self._room, self._top = body, 0, 0
        self._rows: list[Line] = []
        self._rest: Iterator[Line] = iter(())
        self._is_whole = False

    def scroll(self, rows: int) -> None:
        self._top = max(self._top + rows, 0)

    def page(self, room: int, height: int, last: list[Line]) -> tuple[list[Line], str]:
        """Return the rows on screen, and where they are if there are more. `last` ends the body."""
        if room != self._room:
            self._room, self._rows, self._rest = room, [], iter(self._body(room))
            self._is_whole = False
        if (wanted := self._top + height + _ROWS_AHEAD) > len(self._rows):
            self._rows += islice(self._rest, wanted - len(self._rows))
            self._is_whole = len(self._rows) < wanted
        rows = self._rows + last
        self._top = max(min(self._top, len(rows) - height), 0)
        end = min(self._top + height, len(rows))
        if len(rows) <= height:
            return rows, ""
        total = f"{len(rows):,}" if self._is_whole else "many"
        more = "↓ more · " if end < len(rows) else ""
        return rows[self._top : end], f"{more}rows {self._top + 1:,}-{end:,} of {total}"
