"""The scripted server's HTTP: a thread for each connection, and replies played as chunks."""

import itertools
import json
import os
import re
import secrets
import socket
import socketserver
import ssl
import statistics
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from types import ModuleType
from typing import Any, Self
from urllib.parse import urlsplit

from tests.support.model_server import chat, messages, ollama, responses
from tests.support.model_server.script import (
    MIDDLE,
    Heard,
    Known,
    Refusal,
    Reply,
    Scripted,
    as_reply,
    require,
)

_WIRES = {
    "/v1/messages": messages,
    "/v1/chat/completions": chat,
    "/v1/responses": responses,
    "/api/chat": ollama,
}


class ModelServer:
    """Use it in a `with` block. An exception in `respond` is raised again when the block ends."""

    def __init__(
        self,
        *,
        key: str | None = "",
        socket: str | os.PathLike[str] | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        # Ports are reused, and what Tadka learns of a server is kept by its address and key.
        self.key = f"sk-scripted-{secrets.token_hex(6)}" if key == "" else key
        """The one key that is accepted. With None, no key is needed."""
        self.pages: dict[str, Any] = {}
        """What it says of itself, as JSON or a `Reply` by path, such as `/v1/models`."""
        self.lookups: list[str] = []
        self.streamed: list[bytes] = []
        """The pieces of the last reply that it made up itself."""
        self.models: set[str] | None = None
        """The ids that exist. With None, all do."""
        self.respond: Callable[[Heard], Scripted] | None = None
        """Computes the reply whenever the script is empty."""
        self.requests: list[Heard] = []
        self.refusals: list[str] = []
        self.connections = 0
        """How many were ever opened."""
        self._socket, self._tls = socket, tls
        self._script: deque[Scripted] = deque()
        self._paused: set[str] = set()
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._open: set[Any] = set()
        self._closing = threading.Event()
        self._errors: list[BaseException] = []

    def __enter__(self) -> Self:
        self._listener = _Listener(self)
        self._thread = threading.Thread(target=self._listener.serve_forever, args=(0.01,))
        self._thread.daemon = True
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._listener.shutdown()
        with self._lock:
            for connection in self._open:
                # The client may have closed it first.
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        self._listener.server_close()
        if self._errors:
            raise self._errors[0]

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self._listener.server_address[1]}"

    @property
    def open_connections(self) -> int:
        return len(self._open)

    def base_url(self, wire: str) -> str:
        return self.url if wire in ("anthropic", "ollama") else f"{self.url}/v1"

    def env(self, wire: str) -> dict[str, str]:
        """The variables that point Tadka here. The wire "openai" is Chat Completions."""
        prefix = wire.partition("-")[0].upper()
        env = {"OLLAMA_HOST" if wire == "ollama" else f"{prefix}_BASE_URL": self.base_url(wire)}
        env |= {f"{prefix}_API_KEY": self.key} if self.key else {}
        if wire in ("ollama", "openai-responses"):
            env |= {"TADKA_PROVIDER": wire, "TADKA_MODEL": "m"}
        return env

    def script(self, *replies: Scripted) -> None:
        """Add replies, each played once: text, a call, a list of calls, or a `Reply`."""
        self._script.extend(replies)

    def reset(self) -> None:
        """Forget the script and the requests, so that another test can use this server."""
        self._script.clear()
        self.requests, self.refusals, self.respond = [], [], None

    def share_extending(self) -> float:
        """Of the Messages requests, how many begin as the one before did, cache marks aside."""
        marks = rb',"cache_control":\{"type":"ephemeral"\}'
        bodies = [re.sub(marks, b"", heard.raw).removesuffix(b"]}]}") for heard in self.requests]
        return statistics.mean(now.startswith(then) for then, now in itertools.pairwise(bodies))

    def _answer(self, heard: Heard, id_prefix: str) -> Reply:
        with self._lock:
            self.requests.append(heard)
            scripted = self._script.popleft() if self._script else None
        if scripted is None:
            require(self.respond, "The script has no reply left.")
            try:
                scripted = self.respond(heard)
            except Exception as error:
                self._errors.append(error)
                raise Refusal(f"`respond` raised {error!r}") from error
        reply = as_reply(scripted)
        if reply.stop == "pause":
            self._paused.add(reply.text)
        calls = [
            replace(made, id=f"{id_prefix}_{next(self._ids)}") if made.id is None else made
            for made in reply.calls
        ]
        return replace(reply, calls=calls)


class _Listener(socketserver.ThreadingTCPServer):
    request_queue_size = 2048
    daemon_threads = True

    def __init__(self, model: ModelServer) -> None:
        self.model = model
        self.address_family = socket.AF_UNIX if model._socket else socket.AF_INET
        super().__init__(os.fspath(model._socket) if model._socket else ("127.0.0.1", 0), _Handler)

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        if self.address_family == socket.AF_INET:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if tls := self.model._tls:
            connection = tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        with self.model._lock:
            self.model.connections += 1
            self.model._open.add(connection)
        return connection, address

    def shutdown_request(self, request: Any) -> None:
        with self.model._lock:
            super().shutdown_request(request)
            self.model._open.discard(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Listener

    def log_message(self, format: str, *args: Any) -> None:
        """Tests read `requests` and `refusals` in place of a log."""

    def handle(self) -> None:
        # A client may leave at any moment: that is what a cancel looks like from here.
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        model, path = self.server.model, urlsplit(self.path).path
        model.lookups.append(path)
        page = model.pages.get(path, Reply(status=404, error="Not found"))
        if model.key and model.key not in self.headers.get("authorization", ""):
            page = Reply(status=401, error="Incorrect API key provided.")
        if not isinstance(page, Reply):
            page = Reply(raw=json.dumps(page).encode())
        if page.raw is None:
            self._fail(chat, page)
        else:
            self._stream(chat, page, [page.raw, MIDDLE])

    def do_POST(self) -> None:
        model = self.server.model
        length = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:
            raise ConnectionResetError
        path = urlsplit(self.path).path
        if path == "/api/show":
            self.do_GET()
            return
        wire = _WIRES.get(path, chat)
        try:
            require(path in _WIRES, f"Invalid URL (POST {path})", 404)
            heard = self._hear(wire, raw)
            reply = model._answer(heard, wire.ID_PREFIX)
        except Refusal as refusal:
            model.refusals.append(refusal.message)
            self._fail(wire, Reply(status=refusal.status, error=refusal.message, code=refusal.code))
            return
        if reply.raw is not None:
            pieces = [reply.raw] if isinstance(reply.raw, bytes) else reply.raw
            self._stream(wire, reply, itertools.chain(pieces, [MIDDLE]))
        elif reply.status != 200:
            self._fail(wire, reply)
        elif reply.whole:
            indent = 2 if reply.whole == "indented" else None
            self._send_json(reply, json.dumps(wire.whole(reply, heard), indent=indent))
        else:
            model.streamed = streamed = []
            events = (streamed.append(event) or event for event in wire.events(reply, heard))
            self._stream(wire, reply, events)

    def _hear(self, wire: ModuleType, raw: bytes) -> Heard:
        model = self.server.model
        headers = {name.lower(): value for name, value in self.headers.items()}
        wire.admit(headers, model.key)
        require(len(raw) <= 32 * 1024 * 1024, "Request exceeds the maximum size", 413)
        try:
            body = json.loads(raw.decode())
            # Encoding fails on a lone surrogate and on NaN, which Python's parser lets through.
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
        except ValueError as error:
            raise Refusal(f"The request body is not valid JSON: {error}") from error
        try:
            heard = wire.hear(headers, body, Known(model.models, model._paused))
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise Refusal(f"A field is missing or malformed: {error!r}") from error
        require(body.get("stream") is True, "This server answers only with streams.")
        return replace(heard, raw=raw, path=self.path)

    def _start(self, reply: Reply, headers: dict[str, str]) -> None:
        self.send_response(reply.status)
        for name, value in (headers | {k.lower(): v for k, v in reply.headers.items()}).items():
            self.send_header(name, value)
        self.end_headers()

    def _fail(self, wire: ModuleType, reply: Reply) -> None:
        message = reply.error or f"Scripted error {reply.status}"
        self._send_json(reply, json.dumps(wire.error(reply.status, message, reply.code)))

    def _send_json(self, reply: Reply, text: str) -> None:
        body = text.encode()
        self._start(reply, {"content-type": "application/json", "content-length": str(len(body))})
        self.wfile.write(body)

    def _stream(self, wire: ModuleType, reply: Reply, events: Iterable[bytes]) -> None:
        closing = self.server.model._closing
        self._start(reply, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in events:
            if event != MIDDLE:
                if reply.delay:
                    closing.wait(reply.delay)
                self._chunk(event)
                continue
            while reply.hold and not reply.hold.wait(0.05) and not closing.is_set():
                pass
            if reply.cut:
                raise ConnectionAbortedError
            if reply.error:
                self._chunk(wire.error_event(reply.error, reply.code))
                break
        self._chunk(b"")

    def _chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
