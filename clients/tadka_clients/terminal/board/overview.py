"""Keeping the board's rows and the open questions current, through restarts of the daemon."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.connection.reconnect import Reconnector
from tadka_clients.errors import Disconnected, RequestError
from tadka_clients.terminal.board.selection import Selection
from tadka_clients.terminal.screen import Display

_POLL_SECONDS, _PAUSE_SECONDS = 1.0, 0.1


class Overview:
    """The rows and the open questions, as the daemon last gave them."""

    def __init__(self, cwd: str | None, screen: Display, on_error: Callable[[str], None]) -> None:
        """`cwd` is a folder of the only project to show, or None for all."""
        self.cwd = cwd
        self.daemon = Reconnector(self._on_message, self._on_connection_change)
        self.selection = Selection()
        self.questions: list[Json] = []
        self.loaded = asyncio.Event()
        self._screen, self._on_error = screen, on_error
        self._changed = asyncio.Event()
        self._is_following = False

    async def keep_current(self) -> None:
        """Fetch again at each change, and every second while a session runs. This never returns."""
        self._changed.set()
        while True:
            runs = any(row["status"] == "running" for row in self.selection.rows)
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS if runs else None):
                    await self._changed.wait()
            try:
                await self._fetch()
            except Disconnected:
                pass  # The next connection counts as a change.
            except RequestError as error:
                self._on_error(str(error))
            self._screen.redraw()
            await asyncio.sleep(_PAUSE_SECONDS)  # Changes that come in a burst are fetched as one.

    def refresh(self) -> None:
        self._changed.set()

    async def fetch_questions(self) -> None:
        self.questions = (await self.daemon.request("inbox/list", {"cwd": self.cwd}))["questions"]

    async def _fetch(self) -> None:
        has_changed = self._changed.is_set()
        self._changed.clear()
        if self.daemon.trouble:  # A request would start a daemon that was stopped on purpose.
            return
        if not self._is_following:
            await self.daemon.request("session/list", {"follow": True, "limit": 1})
            self._is_following = True
        rows = (await self.daemon.request("board/list", {"cwd": self.cwd}))["sessions"]
        if self.loaded.is_set() and _waiting(rows) - _waiting(self.selection.rows):
            self._screen.ring()
        self.selection.update(rows)
        self.loaded.set()
        self._screen.redraw()
        if has_changed:
            await self.fetch_questions()

    async def _on_message(self, message: Json) -> None:
        if message["method"] == "session/changed":
            self._changed.set()

    def _on_connection_change(self) -> None:
        self._is_following = False
        self._changed.set()
        self._screen.redraw()


def _waiting(rows: list[Json]) -> set[str]:
    return {row["sessionId"] for row in rows if row["status"] == "waiting"}
