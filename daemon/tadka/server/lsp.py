"""pygls, made fit for many clients in one process. Every use of its private names is here."""

import asyncio
import json
import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future
from functools import cache
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, default_converter, lsp_method

from tadka_protocol import PROTOCOL, VERSION
from tadka_protocol.codes import Code
from tadka_protocol.methods import ENVIRONMENT, STATUS, STOP
from tadka_protocol.model import Model

MAX_PENDING = 4096
"""Requests that one connection may have unanswered."""

Handler = Callable[[Any], Any]
MessageId = str | int

# pygls logs whole messages, and those hold prompts and keys.
logging.getLogger("pygls").setLevel(logging.CRITICAL)
_shared_converter = cache(default_converter)


def language_server(
    handlers: Mapping[str, Handler], send: Callable[[bytes], None], hang_up: Callable[[], None]
) -> "Endpoint":
    """One client's side of the protocol. `handlers` get Tadka's own params as plain JSON."""
    server = _Server("tadka", VERSION, protocol_cls=Endpoint, converter_factory=_shared_converter)
    endpoint = server.protocol
    assert isinstance(endpoint, Endpoint)
    endpoint.handlers, endpoint.send, endpoint.hang_up = {**handlers}, send, hang_up
    return endpoint


class _Server(LanguageServer):
    def report_server_error(self, error: Exception, source: Any) -> None:
        if source.__name__ == "FeatureNotificationError":  # A request's error is in its reply.
            logging.getLogger(__name__).warning("A notification failed: %s", type(error).__name__)


class Endpoint(LanguageServerProtocol):
    handlers: dict[str, Handler]
    """One for a method of LSP's gets its params as lsprotocol's types."""
    commands: Sequence[str] = ()
    options: Mapping[str, Any] = {}
    encoding = "utf-16"
    send: Callable[[bytes], None]
    hang_up: Callable[[], None]
    _gone = False

    @property
    def is_plain(self) -> bool:
        """It is an LSP editor that knows nothing of Tadka's own methods."""
        return "protocol" not in self.options

    def receive(self, body: bytes) -> None:
        """Handle one message. Whatever is wrong with it, a request gets a reply."""
        try:
            data = json.loads(body)
        except (ValueError, RecursionError) as error:
            problem = f"The message is not valid JSON: {error}. Send one JSON object in UTF-8, "
            self.refuse(None, Code.PARSE_ERROR, problem + "with its length counted in bytes.")
            return
        if not isinstance(data, dict):
            problem = "A message must be one JSON object. Send a batch's requests one by one."
            self.refuse(None, Code.INVALID_REQUEST, problem)
            return
        msg_id = data["id"] if type(data.get("id")) in (str, int) else None
        valid = data.get("jsonrpc") == "2.0" and (msg_id is not None or "id" not in data)
        if "method" not in data and ("result" in data or "error" in data):
            self._receive_response(msg_id, data)
        elif valid and isinstance(data.get("method"), str):
            try:
                self._dispatch(msg_id, data)
            except JsonRpcException as error:
                if msg_id is not None:
                    self.refuse(msg_id, error.code, error.message)
        else:
            problem = 'A request needs "jsonrpc": "2.0", a "method", and a string or integer "id".'
            self.refuse(msg_id, Code.INVALID_REQUEST, problem)

    def refuse(self, msg_id: MessageId | None, code: int, message: str) -> None:
        error = {"code": code, "message": message}
        self._send_data({"jsonrpc": "2.0", "id": msg_id, "error": error})

    async def request(self, method: str, params: Any) -> Any:
        """Ask the client. Raises `ConnectionError` if it has gone, or goes before it answers."""
        if self._gone:
            raise ConnectionResetError
        future = self.send_request(method, params)
        msg_id = next(reversed(self._request_futures))
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            self.notify(types.CANCEL_REQUEST, types.CancelParams(msg_id))
            raise

    def disconnect(self) -> list[asyncio.Future[Any]]:
        """Fail what the client was asked, and return the handlers that are still at work for it."""
        self._gone = True
        pending: list[Any] = list(self._request_futures.values())
        for future in pending:
            if isinstance(future, Future) and not future.done():
                future.set_exception(ConnectionResetError())
        return [future for future in pending if asyncio.isfuture(future)]

    @lsp_method(types.EXIT)
    def lsp_exit(self, *args: Any) -> None:  # type: ignore[override]
        self.hang_up()  # pygls would end the process.

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(
        self, params: types.InitializeParams
    ) -> Generator[Any, Any, types.InitializeResult]:
        options = params.initialization_options
        self.options = options if isinstance(options, dict) else {}
        wanted = self.options.get("protocol", PROTOCOL)
        if type(wanted) is not int or wanted != PROTOCOL:
            raise JsonRpcException(
                f"The client speaks protocol {wanted!r}, and this daemon (Tadka {VERSION}) speaks "
                f"{PROTOCOL}. Upgrade the older of the two; `tadka stop` ends an old daemon.",
                Code.UNSUPPORTED_PROTOCOL,
            )
        result = yield from super().lsp_initialize(params)
        chosen = result.capabilities.position_encoding
        self.encoding = str(getattr(chosen, "value", chosen))
        result.capabilities = types.ServerCapabilities(
            position_encoding=chosen,
            text_document_sync=types.TextDocumentSyncOptions(
                open_close=True, change=types.TextDocumentSyncKind.Incremental, save=True
            ),
            code_action_provider=True,
            workspace=result.capabilities.workspace,
            experimental={"tadka": {"protocol": PROTOCOL}},
        )
        if self.is_plain:  # A plugin runs the commands itself, to show them in its chat.
            result.capabilities.execute_command_provider = types.ExecuteCommandOptions(
                self.commands
            )
        return result

    def _dispatch(self, msg_id: MessageId | None, data: dict[str, Any]) -> None:
        method = data["method"]
        own = method in self.handlers and method not in types.METHOD_TO_TYPES
        self._check_turn(msg_id, method)
        if not own and method not in types.METHOD_TO_TYPES:
            raise JsonRpcException(
                f"Tadka {VERSION} has no method {method[:100]!r}. Its protocol page lists them.",
                Code.METHOD_NOT_FOUND,
            )
        if not own:
            self.handle_message(self._structure(data))
        elif msg_id is None:
            self._handle_notification(method, data.get("params"))
        else:
            self._handle_request(msg_id, method, data.get("params"))

    def _check_turn(self, msg_id: MessageId | None, method: str) -> None:
        """Hold the client to LSP's life cycle, and to the bound on its pending requests."""
        problem, code = None, Code.INVALID_REQUEST
        if method == types.EXIT:
            return
        if self._shutdown:
            problem = "This connection was shut down. Send `exit`, or connect again."
        elif msg_id in self._request_futures:
            problem = f"The id {msg_id!r} belongs to a request that is still open. Use a new one."
        elif len(self._request_futures) >= MAX_PENDING and method != types.CANCEL_REQUEST:
            problem, code = f"{MAX_PENDING} requests are open. Wait for some.", Code.BUSY
        elif self._workspace is not None:
            if method == types.INITIALIZE:
                problem = "This connection is already initialized."
        elif method not in (types.INITIALIZE, STATUS.name, STOP.name, ENVIRONMENT):
            problem, code = "Send `initialize` first.", Code.NOT_INITIALIZED
        if problem:
            raise JsonRpcException(problem, code)

    def _structure(self, data: dict[str, Any]) -> Any:
        method = data["method"]
        if types.METHOD_TO_TYPES[method][2] is None:
            data.pop("params", None)
        if method == types.INITIALIZE and isinstance(params := data.get("params"), dict):
            params["capabilities"] = params.get("capabilities") or {}  # Lua sends {} as [].
        try:
            return self.structure_message(data)
        except JsonRpcException:
            raise JsonRpcException(
                f"The params of {method} don't follow LSP. Check them against its specification.",
                Code.INVALID_PARAMS,
            ) from None

    def _receive_response(self, msg_id: MessageId | None, data: dict[str, Any]) -> None:
        # Both directions share pygls's table of ids, so take only what we asked for.
        if msg_id is None or not isinstance(self._request_futures.get(msg_id), Future):
            return
        if error := data.get("error"):
            message = str(error.get("message") if isinstance(error, dict) else error)
            self._handle_response(msg_id, error=types.ResponseError(Code.INTERNAL_ERROR, message))
        else:
            self._handle_response(msg_id, data.get("result"))

    def _get_handler(self, feature_name: str) -> Handler:
        return self.handlers.get(feature_name) or super()._get_handler(feature_name)

    def _execute_handler(self, msg_id: MessageId, *args: Any, **kwargs: Any) -> None:
        super()._execute_handler(msg_id, *args, **kwargs)
        # pygls files a notification's future under a made-up id, and never takes it out.
        if future := self._request_futures.get(msg_id):
            future.add_done_callback(lambda _: self._request_futures.pop(msg_id, None))

    def _send_response(
        self, msg_id: MessageId, result: Any = None, error: types.ResponseError | None = None
    ) -> None:
        if error:
            self.refuse(msg_id, error.code, error.message)  # Its `data` would be a traceback.
        elif isinstance(result, Model):
            head = f'{{"jsonrpc":"2.0","id":{json.dumps(msg_id)},"result":'
            self.send(f"{head}{result.model_dump_json()}}}".encode())
        else:
            super()._send_response(msg_id, result)

    def _send_data(self, data: Any) -> None:
        self.send(json.dumps(data, default=self._serialize_message).encode())
