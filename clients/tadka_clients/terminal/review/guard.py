"""Telling a key that is meant as a command from one that is part of a word or a paste."""

import asyncio
import time
from collections.abc import Callable

from tadka_clients.terminal.question import PAUSE_SECONDS, SEEN_SECONDS

_HOLD_SECONDS = 0.3
"""A key that is followed by another within this time was the start of a word."""


class Guard:
    """Lets a key act only if it stands alone, and only on a hunk that the user has seen."""

    def __init__(self, redraw: Callable[[], None]) -> None:
        self.held = ""
        """The key that was pressed, until a pause or Enter shows that it was meant."""
        self._redraw = redraw
        self._act: Callable[[], object] = redraw
        self._timer: asyncio.TimerHandle | None = None
        self._seen_at = 0.0
        self._quiet_at = time.monotonic() + SEEN_SECONDS  # Keys before this were typed ahead.

    @property
    def is_typing(self) -> bool:
        return time.monotonic() < self._quiet_at

    @property
    def is_armed(self) -> bool:
        return time.monotonic() >= max(self._seen_at, self._quiet_at)

    def on_new_hunk(self) -> None:
        """Drop the held key, which was meant for another hunk, and give time to see this one."""
        self._seen_at = time.monotonic() + SEEN_SECONDS
        self._drop()

    def on_typing(self) -> None:
        """Drop the held key, and let none count until the typing has paused."""
        self._quiet_at = time.monotonic() + PAUSE_SECONDS
        self._drop()

    def hold(self, key: str, act: Callable[[], object]) -> None:
        """Do `act` in a moment, unless another key follows."""
        self.held, self._act = key, act
        self._set_timer(_HOLD_SECONDS, self.accept)

    def accept(self) -> None:
        """Act on the held key now, if there is one."""
        if self.held:
            self._drop()
            self._act()

    def _drop(self) -> None:
        self.held = ""
        wait = max(self._seen_at, self._quiet_at) - time.monotonic()
        self._set_timer(wait + 0.01, self._redraw)  # The keys light up again.

    def _set_timer(self, seconds: float, then: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, then)
