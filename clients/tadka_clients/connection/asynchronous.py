"""An async connection to the daemon, for `Client` and the terminal. It does without pydantic."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from itertools import count
from typing import Any, Self

from tadka_clients.connection import launch
from tadka_clients.connection.jsonrpc import Inbox, Json, encode, require_features
from tadka_clients.errors import Disconnected

logger = logging.getLogger("tadka_clients")


class AsyncConnection:
    """One socket to the daemon. `request` gets its reply only while another task runs `listen`."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.inbox = Inbox()
        self.features: list[str] = []
        self._reader, self._writer = reader, writer
        self._messages: deque[Json] = deque()
        self._ids = count(1)
        self._replies: dict[int, asyncio.Future[Json | None]] = {}
        self._is_closed = False

    @classmethod
    async def open(cls, env: Mapping[str, str]) -> Self:
        """Connect and shake hands, starting the daemon if none runs."""
        connecting = asyncio.ensure_future(asyncio.to_thread(launch.connect, env, logger.warning))
        try:
            daemon = await asyncio.shield(connecting)
        except asyncio.CancelledError:
            # A thread can't be cancelled, and the socket that it makes must still be closed.
            await asyncio.wait([connecting])
            if not connecting.exception():
                connecting.result().socket.close()
            raise
        connection = cls(*await asyncio.open_unix_connection(sock=daemon.socket))
        connection.features = daemon.features
        return connection

    async def request(self, method: str, params: Json, *, cancellable: bool = False) -> Any:
        """Send a request and return its result. If `cancellable`, a cancel reaches the daemon."""
        if self._is_closed:
            raise Disconnected(stopped=self.inbox.stopped)
        require_features(params, self.features)
        request_id = next(self._ids)
        future = self._replies[request_id] = asyncio.get_running_loop().create_future()
        try:
            self.send(id=request_id, method=method, params=params)
            reply = await future
        except asyncio.CancelledError:
            if cancellable:
                self.send(method="$/cancelRequest", params={"id": request_id})
            raise
        finally:
            del self._replies[request_id]
        if reply is None:
            raise Disconnected(stopped=self.inbox.stopped)
        return self.inbox.result(reply)

    async def listen(self, handle: Callable[[Json], Awaitable[None]]) -> Disconnected:
        """Deliver replies, and `handle` all else, in order. Return why the connection ended."""
        try:
            while True:
                if "method" in (message := await self.receive()):
                    await handle(message)
                elif (future := self._replies.get(message["id"])) and not future.done():
                    future.set_result(message)
                    await asyncio.sleep(0)  # The requester acts before any later event is handled.
        except Disconnected as lost:
            return lost
        finally:
            self.close()

    def send(self, **fields: Any) -> None:
        if not self._writer.is_closing():  # `receive` reports a connection that has ended.
            self._writer.write(encode(**fields))

    async def receive(self) -> Json:
        while not self._messages:
            try:
                data = await self._reader.read(256 * 1024)
            except ConnectionError:
                data = b""
            self._messages += self.inbox.feed(data)
        return self._messages.popleft()

    def close(self) -> None:
        """Hang up. Every open request raises `Disconnected`."""
        self._is_closed = True
        self._writer.transport.abort()
        for future in self._replies.values():
            if not future.done():
                future.set_result(None)
