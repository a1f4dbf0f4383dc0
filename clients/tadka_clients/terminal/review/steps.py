"""The review's requests: following what waits, and keeping, reverting and commenting."""

import asyncio
import os
from collections.abc import Awaitable, Callable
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
_METHODS = {"kept": "session/keep", "reverted": "session/revert"}


class Steps:
    """Keeps `hunks` as the daemon has them. Each step returns the daemon's words for it."""

    def __init__(self, daemon: Reconnector, session_id: str, paths: list[str] | None) -> None:
        self.hunks = Hunks(paths)
        self._daemon, self._session = daemon, {"sessionId": session_id}
        self._stale = asyncio.Event()
        self._turn = asyncio.Lock()
        """Held for each request, so that no list from before a step comes after it."""
        self._opened_at = 0

    async def open(self) -> None:
        """Get the first list, and note the event from which to watch."""
        self._opened_at = (await self._request("session/get"))["lastSeq"]
        await self.fetch()

    async def fetch(self) -> None:
        self._stale.clear()
        self.hunks.update(await self._request("session/changes"))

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
            if self.hunks.unconfirmed:  # It would hold up their steps, and each asks for a list.
                self._stale.clear()
            else:
                await self.fetch()
                on_update()

    def decide(self, how: str, stops: list[Stop]) -> Awaitable[str]:
        """Take hunks out of the walk now, as "kept" or "reverted". Return the request for that.

        It raises `ClientError` with the reason if any hunk is left alone, and that one comes back.
        """
        self.hunks.decide(stops, how)
        return self._settle(_METHODS[how], [stop.id for stop in stops])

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

    async def _settle(self, method: str, ids: list[str]) -> str:
        try:
            result = await self._request(method, hunks=ids)
        except ClientError:
            self.hunks.forget(set(ids))
            raise
        finally:
            self.hunks.unconfirmed -= set(ids)
            self._stale.set()
        if result["conflicts"]:
            await self.fetch()
        return _summary(result)

    async def _request(self, method: str, **params: object) -> Json:
        async with self._turn:
            return await self._daemon.request(method, self._session | params)


def _summary(result: Json) -> str:
    if result["conflicts"]:
        raise ClientError(result["summary"])
    return str(result["summary"])
