"""A blocking connection to the daemon, on the standard library alone, so that it starts fast."""

import socket
from collections import deque
from typing import Any, Self

from tadka_clients.connection.jsonrpc import Inbox, Json, encode, require_features
from tadka_clients.errors import ClientError, Disconnected
from tadka_protocol.codes import Code


class Connection:
    """One socket to the daemon. Notifications wait in `notifications` for the caller to take."""

    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self.notifications: deque[Json] = deque()
        self.features: list[str] = []
        """What the daemon offered in its reply to `initialize`."""
        self._inbox = Inbox()
        self._replies: dict[int, Json] = {}
        self._last_id = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.socket.close()

    def send(self, data: bytes) -> None:
        try:
            self.socket.sendall(data)
        except ConnectionError:
            raise Disconnected(stopped=self._inbox.stopped) from None

    def request(self, method: str, params: Any = None, *, timeout: float | None = None) -> Any:
        """Send a request, and wait for its result."""
        require_features(params, self.features)
        self._last_id += 1
        self.send(encode(id=self._last_id, method=method, params=params or {}))
        self.socket.settimeout(timeout)
        try:
            while self._last_id not in self._replies:
                self.receive()
        except TimeoutError:
            raise ClientError(
                f"The daemon did not answer in {timeout} s. End its process (`python -m tadka "
                "serve`); the next command starts another, and no session is lost."
            ) from None
        finally:
            self.socket.settimeout(None)
        return self._inbox.result(self._replies.pop(self._last_id))

    def receive(self) -> None:
        """Wait for more data from the daemon, and file the messages that it completes."""
        try:
            data = self.socket.recv(256 * 1024)
        except ConnectionError:
            data = b""
        for message in self._inbox.feed(data):
            if "method" not in message:
                self._replies[message["id"]] = message
            elif "id" not in message:
                self.notifications.append(message)
            else:
                error = {"code": Code.METHOD_NOT_FOUND, "message": "This client takes no requests."}
                self.send(encode(id=message["id"], error=error))
