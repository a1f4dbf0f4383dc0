"""One client's connection: reading its socket, calling its handlers, and closing in order."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from pygls.exceptions import JsonRpcException

from tadka.kernel import errors
from tadka.server.rpc.endpoint import Endpoint
from tadka.server.rpc.outbox import Outbox
from tadka.server.rpc.params import tadka_params
from tadka.workspace.process import UMASK
from tadka_protocol.codes import Code
from tadka_protocol.framing import MAX_FRAME, BadHeader, Frames
from tadka_protocol.methods import ENVIRONMENT, Environment, Method
from tadka_protocol.model import Model

PARTING_SECONDS = 2
"""How long a client that has stopped sending is still served its open requests."""

Route = Callable[["Connection", Any], Awaitable[Model]]
Routes = Mapping[Method[Any, Any], Route]
"""The handler of each of Tadka's own methods."""

_ERROR_CODES: dict[type[errors.TadkaError], Code] = {
    errors.UsageError: Code.INVALID_PARAMS,
    errors.NotFound: Code.NOT_FOUND,
    errors.ConfigError: Code.CONFIGURATION,
    errors.QuestionClosed: Code.QUESTION_CLOSED,
    errors.Busy: Code.BUSY,
    errors.ReadOnly: Code.READ_ONLY,
    errors.StoreError: Code.STORE,
}


class Connection:
    """A connected client, as the handlers of its requests see it."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, routes: Routes
    ) -> None:
        self.env: Mapping[str, str] = os.environ
        """The environment of the client's runs. It is the daemon's until the client sends one."""
        self.outbox = Outbox(writer)
        self._reader, self._writer = reader, writer
        self.endpoint = Endpoint(self.outbox.send, self.hang_up)
        self.endpoint.register(ENVIRONMENT, self._set_environment)
        for method, handler in routes.items():
            self.endpoint.register(method.name, partial(self._handle, method, handler))

    async def serve(self) -> None:
        """Handle the client's messages until it leaves."""
        pump = asyncio.create_task(self.outbox.pump())
        try:
            await self._read()
        except BadHeader as error:
            self.endpoint.refuse(None, Code.PARSE_ERROR, str(error))
        except ConnectionError:
            self._writer.transport.abort()
        finally:
            self.endpoint.disconnect()
            await self._finish_replying()
            pump.cancel()
            self.endpoint.close()
            self._writer.transport.abort()

    def hang_up(self) -> None:
        """Stop reading from the client. What it has asked so far is still answered."""
        if not self._writer.is_closing():
            self._writer.transport.pause_reading()  # type: ignore[attr-defined]
            self._reader.feed_eof()

    def after_reply(self, action: Callable[[], None]) -> None:
        """Call `action` right after the calling handler's reply is queued, with nothing between."""
        task = asyncio.current_task()
        assert task is not None
        task.add_done_callback(lambda _: action())  # pygls's callback, which replies, is first.

    async def _read(self) -> None:
        frames = Frames(MAX_FRAME)
        while data := await self._reader.read(256 * 1024):
            await self.endpoint.receive(frames.feed(data))

    async def _finish_replying(self) -> None:
        """Give the open requests a moment to end, and the client a moment to read the replies."""
        if handlers := [*self.endpoint.serving.values()]:
            await asyncio.wait(handlers, timeout=PARTING_SECONDS)
            for handler in handlers:
                handler.cancel()
            await asyncio.wait(handlers)
        flushed = asyncio.create_task(self.outbox.flushed())
        await asyncio.wait([flushed], timeout=PARTING_SECONDS)
        flushed.cancel()

    def _set_environment(self, params: Any) -> None:
        self.env = {}  # If the params are malformed, the daemon's own keys must not stand in.
        sent = tadka_params(Environment, ENVIRONMENT, params)
        sent.env.pop(UMASK, None)
        self.env = sent.env if sent.umask is None else sent.env | {UMASK: f"{sent.umask:o}"}

    async def _handle(self, method: Method[Any, Any], handler: Route, raw: Any) -> Model:
        try:
            return await handler(self, tadka_params(method.params, method.name, raw))
        except errors.TadkaError as error:
            code = _ERROR_CODES.get(type(error), Code.INTERNAL_ERROR)
            raise JsonRpcException(str(error), code) from None
