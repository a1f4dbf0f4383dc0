"""The review's requests: following what waits, and keeping, reverting and commenting."""

import asyncio
import os
from collections.abc import Callable
from contextlib import aclosing

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.connection.reconnect import Reconnector, subscribe
from tadka_clients.errors import ClientError
from tadka_clients.terminal.review.hunks import Hunks, Stop

_CHANGES_REVIEW = (
    "changed",
    "reviewed",
    "commented",
    "rewound",
    "committed",
    "merged",
    "discarded",
)


class Steps:
    """Keeps `hunks` as the daemon has them. Each step returns the daemon's words for it."""

    def __init__(self, daemon: Reconnector, session_id: str, paths: list[str] | None) -> None:
        self.hunks = Hunks(paths)
        self._daemon, self._session = daemon, {"sessionId": session_id}
        self._stale = asyncio.Event()
        self._steps_taken = self._opened_at = 0

    async def open(self) -> None:
        """Get the first list, and note the event from which to watch."""
        self._opened_at = (await self._request("session/get"))["lastSeq"]
        await self.fetch()

    async def fetch(self) -> None:
        """Get the list again. One that a step has overtaken is dropped, and asked for anew."""
        self._stale.clear()
        steps_taken, changes = self._steps_taken, await self._request("session/changes")
        if steps_taken == self._steps_taken:
            self.hunks.update(changes)
        else:
            self._stale.set()

    async def watch(self) -> None:
        """Listen for ever for the events after which the list is out of date."""
        params = self._session | {"after": self._opened_at, "deltas": False}
        async with aclosing(subscribe(os.environ, "session/attach", lambda: params)) as messages:
            async for message in messages:
                if message.get("params", {}).get("type") in _CHANGES_REVIEW:
                    self._stale.set()

    async def keep_current(self, on_update: Callable[[], None]) -> None:
        """Fetch whenever the list is out of date, with one request at a time."""
        while await self._stale.wait():
            await self.fetch()
            on_update()

    async def decide(self, method: str, stops: list[Stop]) -> str:
        """Keep or revert hunks. If any is left alone, raise `ClientError` with the reason."""
        try:
            result = await self._request(method, hunks=[stop.id for stop in stops])
        finally:
            self._steps_taken += 1
            self._stale.set()
        self.hunks.decide(stops, "kept" if method == "session/keep" else "reverted")
        if result["conflicts"]:
            await self.fetch()
        else:
            self.hunks.drop_decided()
        return _summary(result)

    async def undo(self) -> str:
        """Take back the last keep or revert, and go to the first hunk that returns."""
        waiting, last = {stop.id for stop in self.hunks.stops}, self.hunks.last_decided()
        result = await self._request("session/undoReview")
        self.hunks.forget(last)
        await self.fetch()
        self.hunks.go_to_first_not_in(waiting)
        return _summary(result)

    async def comment(self, text: str, place: Json) -> None:
        """Add, reword or delete a comment. `place` has the id of a hunk or of a comment."""
        await self._request("session/comment", text=text, **place)
        await self.fetch()

    async def _request(self, method: str, **params: object) -> Json:
        return await self._daemon.request(method, self._session | params)


def _summary(result: Json) -> str:
    if result["conflicts"]:
        raise ClientError(result["summary"])
    return str(result["summary"])
