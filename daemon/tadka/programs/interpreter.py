"""One program in pydantic-monty, whose worker is a process of its own with no access to anything.

Its blocking API is used, in a thread for each program. The async one can abort a process that
exits right after using it.
"""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Self, TypeVar

if TYPE_CHECKING:
    from pydantic_monty import MontySession

T = TypeVar("T")

MAX_SECONDS = 10
"""Of its own computing. The time that its calls take does not count."""
MAX_MEMORY = 256_000_000
MAX_PRINTED = 1_000_000
_MAX_SUSPENSIONS = 50_000


class Interpreter:
    """With the same seed, clock and results, a program does the same again."""

    def __init__(self, seed: str, now: float) -> None:
        self.printed: list[str] = []
        self.session: MontySession
        self._seed, self._now = seed, datetime.fromtimestamp(now, UTC).astimezone()
        self._size = 0
        self._thread = ThreadPoolExecutor(1, "program")
        self._opened = ExitStack()
        self._pid: int | None = None
        self._busy = False

    async def __aenter__(self) -> Self:
        try:
            await self.step(self._open)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._busy and self._pid:  # Its pool has not reaped it, so the id is still its own.
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
        closed = self._thread.submit(self._opened.close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closed))

    async def step(self, work: Callable[[], T]) -> T:
        def marked() -> T:
            try:
                return work()
            finally:
                self._busy = False

        self._busy = True
        return await asyncio.wrap_future(self._thread.submit(marked))

    def hear(self, stream: str, text: str) -> None:
        if self._size < MAX_PRINTED:
            self.printed.append(text[: MAX_PRINTED - self._size])
            self._size += len(text)
            self.printed += ["\n[The rest of what it printed is cut.]\n"] * (
                self._size >= MAX_PRINTED
            )

    def _open(self) -> None:
        from pydantic_monty import Monty

        pool = self._opened.enter_context(Monty(max_processes=1))
        checkout = pool.checkout(
            limits={
                "max_feed_duration_secs": MAX_SECONDS,
                "max_memory": MAX_MEMORY,
                "max_suspensions": _MAX_SUSPENSIONS,
            },
            os_policy={
                "datetime": self._now,
                "random_start": {"seed": self._seed},
                "sleep": "zero",
            },
        )
        self.session = self._opened.enter_context(checkout)
        self._pid = self.session.worker_pid


def plain(value: Any) -> Any:
    """A value from a program, with its objects as dicts."""
    from pydantic_monty import MontyClassProxy

    match value:
        case MontyClassProxy():
            return plain(value.attributes)
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return [*map(plain, value)]
        case _:
            return value
