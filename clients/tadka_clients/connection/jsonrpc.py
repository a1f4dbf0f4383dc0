"""The JSON-RPC that the blocking and the async client share, with no I/O."""

import json
import os
from collections.abc import Container, Iterator, Mapping
from typing import Any

from tadka_clients.errors import Disconnected, RequestError
from tadka_protocol import PROTOCOL, VERSION
from tadka_protocol.codes import Code
from tadka_protocol.framing import MAX_FRAME, Frames, TooLarge, frame
from tadka_protocol.version import FEATURES

Json = dict[str, Any]

# The umask can be read only by setting it, so that is done once, and to a strict value.
os.umask(_UMASK := os.umask(0o077))

INITIALIZE: Json = {
    "capabilities": {},
    "clientInfo": {"name": "tadka", "version": VERSION},
    "initializationOptions": {"protocol": PROTOCOL},
}


def encode(**fields: Any) -> bytes:
    body = json.dumps({"jsonrpc": "2.0", **fields}).encode()
    if len(body) > MAX_FRAME:  # The daemon's refusal could not say which request it meant.
        raise RequestError(Code.INVALID_REQUEST, TooLarge(len(body), MAX_FRAME).message)
    return frame(body)


def require_features(params: object, offered: Container[str]) -> None:
    """Refuse a request that has a parameter which this daemon would silently ignore."""
    for name in FEATURES:
        if isinstance(params, dict) and params.get(name) and name not in offered:
            raise RequestError(
                Code.UNSUPPORTED_PROTOCOL,
                f"The daemon is an older build of Tadka, which would ignore `{name}`. End it with "
                "`tadka stop`, and try again.",
            )


def environment_message(env: Mapping[str, str]) -> bytes:
    return encode(method="client/environment", params={"env": dict(env), "umask": _UMASK})


class Inbox:
    """Turns the daemon's bytes into messages, and notes when the daemon says that it stops."""

    def __init__(self) -> None:
        self.stopped = False
        self._frames = Frames()

    def feed(self, data: bytes) -> Iterator[Json]:
        """Yield the messages that `data` completes. Empty data means the connection has ended."""
        if not data:
            raise Disconnected(stopped=self.stopped)
        for body in self._frames.feed(data):
            assert isinstance(body, bytes)
            message = json.loads(body)
            self.stopped |= message.get("method") == "daemon/stopping"
            yield message

    def result(self, reply: Json) -> Any:
        """Return a reply's result, or raise its error."""
        if (error := reply.get("error")) is None:
            return reply.get("result")
        if self.stopped and error["code"] == Code.REQUEST_CANCELLED:
            raise Disconnected(stopped=True)
        raise RequestError(error["code"], error["message"])
