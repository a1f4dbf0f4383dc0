"""Telling a key that is meant as a command from one that is part of a word or a paste."""

import time

from tadka_clients.terminal.question import PAUSE_SECONDS, SEEN_SECONDS

_TAPS = {"y", "n", "j", "k", "u", "\r"}
"""The keys that a quick reviewer taps. A slow connection may deliver several at once."""


def is_text(keys: list[str]) -> bool:
    """Return whether keys that came all at once were pasted, or typed ahead."""
    return len(keys) > 1 and not _TAPS.issuperset(keys)


class Guard:
    """Knows when a key can't be meant for the hunk on screen. Otherwise a key acts at once."""

    def __init__(self) -> None:
        self._quiet_at = self._seen_at = 0.0

    @property
    def is_typing(self) -> bool:
        return time.monotonic() < self._quiet_at

    @property
    def is_unseen(self) -> bool:
        return time.monotonic() < self._seen_at

    def on_shown(self) -> None:
        """Take the first moment's keys for typing, as they were meant for the screen before."""
        self._quiet_at = time.monotonic() + SEEN_SECONDS

    def on_typing(self) -> None:
        """Let no key count until the typing has paused."""
        self._quiet_at = time.monotonic() + PAUSE_SECONDS

    def on_surprise(self) -> None:
        """Give time to see a hunk that came by someone else's doing."""
        self._seen_at = time.monotonic() + SEEN_SECONDS
