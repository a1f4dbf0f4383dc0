"""One client: its bytes in and out, its environment, and the requests that it has open."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from pydantic import ValidationError
from pygls.exceptions import JsonRpcException

from tadka.kernel import errors
from tadka.kernel.errors import explain
from tadka.server.lsp import language_server
from tadka.server.outbox import Outbox
from tadka.workspace.local import UMASK
from tadka_protocol.codes import Code
from tadka_protocol.framing import MAX_FRAME, BadHeader, Frames, TooLarge
from tadka_protocol.methods import ENVIRONMENT, Environment, Method
from tadka_protocol.model import Model

PARTING_SECONDS = 2
"""How long a client that has stopped sending is still served its open requests."""

Handler = Callable[["Connection", Any], Awaitable[Model]]
Routes = Mapping[Method[Any, Any], Handler]

_CODES: dict[type[errors.TadkaError], Code] = {
    errors.UsageError: Code.INVALID_PARAMS,
    errors.NotFound: Code.NOT_FOUND,
    errors.ConfigError: Code.CONFIGURATION,
    errors.QuestionClosed: Code.QUESTION_CLOSED,
    errors.Busy: Code.BUSY,
    errors.ReadOnly: Code.READ_ONLY,
    errors.StoreError: Code.STORE,
}
logger = logging.getLogger(__name__)


class Connection:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, routes: Routes
    ) -> None:
        self.env: Mapping[str, str] = os.environ
        self.outbox = Outbox(writer)
        self._reader, self._writer = reader, writer
        handlers: dict[str, Callable[[Any], Any]] = {ENVIRONMENT: self._set_environment}
        for method, handler in routes.items():
            handlers[method.name] = partial(self._handle, method, handler)
        self.endpoint = language_server(handlers, self.outbox.send, self.hang_up)

    async def serve(self) -> None:
        """Handle the client until it leaves."""
        pump = asyncio.create_task(self.outbox.pump())
        try:
            await self._read()
        except BadHeader as error:
            self.endpoint.refuse(None, Code.PARSE_ERROR, str(error))
        except ConnectionError:
            self._writer.transport.abort()
        finally:
            await self._part(self.endpoint.disconnect())
            pump.cancel()
            self._writer.transport.abort()

    def hang_up(self) -> None:
        """Read no more. What the client has asked so far is still answered."""
        if not self._writer.is_closing():
            self._writer.transport.pause_reading()  # type: ignore[attr-defined]
            self._reader.feed_eof()

    def after_reply(self, action: Callable[[], None]) -> None:
        """From a handler: act right after its reply is queued, with nothing sent in between."""
        task = asyncio.current_task()
        assert task is not None
        task.add_done_callback(lambda _: action())

    async def _read(self) -> None:
        frames = Frames(MAX_FRAME)
        while data := await self._reader.read(256 * 1024):
            for body in frames.feed(data):
                if isinstance(body, TooLarge):
                    self.endpoint.refuse(None, Code.INVALID_REQUEST, body.message)
                else:
                    self.endpoint.receive(body)
                # Its handler starts before the next message is read, and other clients get a turn.
                await asyncio.sleep(0)

    async def _part(self, handlers: list[asyncio.Future[Any]]) -> None:
        if handlers:
            await asyncio.wait(handlers, timeout=PARTING_SECONDS)
            for handler in handlers:
                handler.cancel()
            await asyncio.wait(handlers)
        flushed = asyncio.create_task(self.outbox.flushed())
        await asyncio.wait([flushed], timeout=PARTING_SECONDS)
        flushed.cancel()

    def _set_environment(self, params: Any) -> None:
        self.env = {}  # If this one is malformed, the daemon's own keys must not stand in for it.
        given = Environment.model_validate(params)
        given.env.pop(UMASK, None)
        self.env = given.env | ({} if given.umask is None else {UMASK: f"{given.umask:o}"})

    async def _handle(self, method: Method[Any, Any], handler: Handler, raw: Any) -> Model:
        try:
            params = method.params.model_validate(raw or {})
        except ValidationError as error:
            problem = f"Invalid params for {method.name}: {explain(error)}."
            raise JsonRpcException(problem, Code.INVALID_PARAMS) from None
        try:
            return await handler(self, params)
        except errors.TadkaError as error:
            code = _CODES.get(type(error), Code.INTERNAL_ERROR)
            raise JsonRpcException(str(error), code) from None
        except Exception as error:
            logger.exception("%s failed", method.name)
            raise JsonRpcException(
                f"{method.name} failed inside Tadka ({type(error).__name__}). This is a bug: "
                "please report it, with daemon.log from Tadka's home.",
                Code.INTERNAL_ERROR,
            ) from None
