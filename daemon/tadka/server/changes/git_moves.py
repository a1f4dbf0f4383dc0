"""Finds the branches, tags and stashes that a tool call moves.

The sandbox reports exactly what its commands moved, even for a job that ends much later. For any
other call, the refs are compared before and after.
"""

import asyncio
from collections.abc import Callable
from pathlib import Path

from tadka.kernel.session import Env
from tadka.workspace.git import refs, stamps
from tadka.workspace.git.checkout import Checkout, Git, checkout_at
from tadka.workspace.worktrees.names import PREFIX

_MAX_REMEMBERED = 16
_readings: dict[Checkout, tuple[stamps.Stamps, refs.Refs]] = {}


class MoveWatch:
    """Gathers one call's moves. Those that a job makes after the call go to `on_late`."""

    def __init__(self, env: Env, on_late: Callable[[list[refs.Move]], None]) -> None:
        self._env, self._on_late = env, on_late
        self._before: tuple[Checkout, refs.Refs] | None = None
        self._heard: list[refs.Move] | None = None
        self._has_ended = False
        self.error: str | None = None
        """Why the moves can't be known, if they can't."""

    def hear(self, moves: list[refs.Move]) -> None:
        if not self._has_ended:
            self._heard = [*(self._heard or ()), *moves]
        elif moves:
            self._on_late(moves)

    async def begin(self, root: Path) -> None:
        def read() -> tuple[Checkout, refs.Refs] | None:
            return (checkout, _read(checkout)) if (checkout := checkout_at(root)) else None

        try:
            self._before = await asyncio.to_thread(read)
        except OSError as error:
            self.error = str(error)

    async def end(self) -> list[refs.Move]:
        self._has_ended = True
        if self._heard is not None or self._before is None:
            return self._heard or []
        try:
            return await asyncio.to_thread(self._compare, *self._before)
        except OSError as error:
            self.error = str(error)
            return []

    def _compare(self, checkout: Checkout, before: refs.Refs) -> list[refs.Move]:
        if checkout_at(checkout.folder) != checkout or (after := _read(checkout)) == before:
            return []
        moves = refs.describe(Git([checkout.folder], self._env), checkout, before, after)
        # The branches of other sessions' worktrees come, move and go at any time.
        own = {refs.branch_of(before), refs.branch_of(after)}
        return [m for m in moves if m.name in own or not m.name.startswith(f"refs/heads/{PREFIX}")]


def _read(checkout: Checkout) -> refs.Refs:
    """Read a checkout's refs, unless they are as they were the last time."""
    known = _readings.get(checkout)
    if not (known and stamps.hold(known[0])):
        taken = stamps.take_if_settled({checkout.own, checkout.common})
        if len(_readings) >= _MAX_REMEMBERED:
            _readings.clear()
        known = _readings[checkout] = taken, refs.read(checkout.own, checkout.common)
    return known[1]
