"""The row under the cursor. It stays on its session, however the rows move."""

import time
from collections.abc import Callable

from tadka_clients.connection.jsonrpc import Json

SETTLE_SECONDS = 0.7
"""How long the user is given to notice that the rows have moved."""


class Selection:
    """The rows, and which of them is under the cursor."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.rows: list[Json] = []
        self.index = 0
        self._clock = clock
        self._top = 0
        self._rows_settle_at = self._cursor_settles_at = 0.0

    @property
    def row(self) -> Json | None:
        return self.rows[self.index] if self.rows else None

    @property
    def is_settled(self) -> bool:
        """Whether the user has had time to see which session is under the cursor."""
        return self._clock() >= self._cursor_settles_at

    def update(self, rows: list[Json]) -> None:
        """Take new rows. If the selected session has gone, the one in its place is selected."""
        old, new = ([row["sessionId"] for row in each] for each in (self.rows, rows))
        if old and old != new[: len(old)]:
            self._rows_settle_at = self._clock() + SETTLE_SECONDS
        if old and old[self.index] in new:
            self.index = new.index(old[self.index])
        else:
            self.index = max(min(self.index, len(new) - 1), 0)
            self._cursor_settles_at = self._rows_settle_at
        self.rows = rows

    def move(self, steps: int) -> None:
        """Move the cursor. Just after the rows have moved, it may land where it was not aimed."""
        self.index = max(min(self.index + steps, len(self.rows) - 1), 0)
        self._cursor_settles_at = self._rows_settle_at

    def select(self, session_id: str) -> None:
        for index, row in enumerate(self.rows):
            if row["sessionId"] == session_id:
                self.index = index

    def select_next_to_merge(self) -> None:
        """Go on to the next finished session that has a worktree, from the top if none is below."""
        for row in self.rows[self.index + 1 :] + self.rows[: self.index]:
            if row["state"] == "done" and "worktree" in row:
                self.select(row["sessionId"])
                return

    def visible(self, count: int) -> range:
        """Return the indexes of the rows to draw, scrolling only as far as the cursor needs."""
        top = min(max(self._top, self.index - count + 1), self.index, len(self.rows) - count)
        self._top = max(top, 0)
        return range(self._top, min(self._top + count, len(self.rows)))
