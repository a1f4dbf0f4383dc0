"""Keeps connections open between requests, so that providers own nothing that needs closing.

httpx scans its whole pool for each request, which is quadratic in the number of streams. So each
stream borrows a client with one connection, from a free list that belongs to the running loop.
A keeper task closes the clients that sit idle and ends with the last one. `asyncio.run` cancels
it on the way out, and then it closes them all.
"""

from __future__ import annotations

import asyncio
import contextvars
import ssl
import threading
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from tadka.kernel.errors import ConfigError
from tadka.providers.service import Service

if TYPE_CHECKING:
    import aiohttp
    import httpx

IDLE_SECONDS = 60
_SWEEP_SECONDS = 15
_MAX_HEADER = 100_000


_Trusted = tuple[str, str] | None
"""A file and a folder of certificates, where empty means the usual ones. None for plain HTTP."""


class _Route(NamedTuple):
    host: str | None
    port: int | None
    socket: str | None
    proxy: str | None
    trusted: _Trusted


class _FreeList:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.idle: dict[_Route, deque[tuple[float, httpx.AsyncBaseTransport]]] = {}
        self.borrowed = 0
        self.open = True
        # An empty context, or the keeper would hold on to the first borrower's variables.
        self._keeper = loop.create_task(
            self._keep(), name="tadka-connections", context=contextvars.Context()
        )
        self._keeper.add_done_callback(lambda _: self._retire(loop))

    async def _keep(self) -> None:
        try:
            while self.borrowed or self.idle:
                await asyncio.sleep(_SWEEP_SECONDS)
                await self._close(idle_since=time.monotonic() - IDLE_SECONDS)
        finally:
            self._retire(asyncio.get_running_loop())
            await self._close(idle_since=float("inf"))

    def _retire(self, loop: asyncio.AbstractEventLoop) -> None:
        if self.open:
            self.open = False
            del _free_lists[loop]

    async def _close(self, idle_since: float) -> None:
        for route, clients in list(self.idle.items()):
            while clients and clients[0][0] <= idle_since:
                await clients.popleft()[1].aclose()
            if not clients:
                del self.idle[route]


_free_lists: dict[asyncio.AbstractEventLoop, _FreeList] = {}
_contexts: dict[_Trusted, ssl.SSLContext] = {}
_loading = threading.Lock()


@asynccontextmanager
async def borrow(service: Service) -> AsyncIterator[httpx.AsyncBaseTransport]:
    """A client for one request. It is kept for the next unless the block raises."""
    url, network = urlsplit(service.base_url), service.network
    secure = url.scheme == "https"
    proxy = None if service.is_nearby else network.proxy(secure, url.netloc.rpartition("@")[2])
    trusted = (network.ca_file, network.ca_folder) if secure else None
    route = _Route(url.hostname, url.port, service.socket, proxy, trusted)
    context = _contexts.get(trusted) or await asyncio.to_thread(_load, trusted)
    loop = asyncio.get_running_loop()
    free = _free_lists.get(loop) or _free_lists.setdefault(loop, _FreeList(loop))
    waiting = free.idle.get(route)
    client = waiting.pop()[1] if waiting else _new_client(route, context)
    free.borrowed += 1
    reusable = False
    try:
        yield client
        reusable = free.open
    finally:
        free.borrowed -= 1
        if reusable:
            free.idle.setdefault(route, deque()).append((time.monotonic(), client))
        else:
            await client.aclose()


def _load(trusted: _Trusted) -> ssl.SSLContext:
    """The slow work of a first request, for a thread: the imports and the certificates."""
    with _loading:
        if trusted not in _contexts:
            import httpx

            # Plain HTTP never uses its context, so it gets an empty one, which loads nothing.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            try:
                if trusted and any(trusted):
                    file, folder = (path or None for path in trusted)
                    context = ssl.create_default_context(cafile=file, capath=folder)
                elif trusted:
                    context = httpx.create_ssl_context(trust_env=False)
            except OSError as error:
                raise ConfigError(
                    f"The trusted certificates cannot be loaded: {error}. "
                    "Check SSL_CERT_FILE and SSL_CERT_DIR."
                ) from error
            import_module("httpx_aiohttp")
            _contexts[trusted] = context
        return _contexts[trusted]


def _new_client(route: _Route, context: ssl.SSLContext) -> httpx.AsyncBaseTransport:
    import httpx
    from httpx_aiohttp import AiohttpTransport

    limits = httpx.Limits(max_connections=1, keepalive_expiry=IDLE_SECONDS)
    try:
        # A bare transport reads no variable, keeps no cookie and follows no redirect.
        if route.proxy:
            return httpx.AsyncHTTPTransport(verify=context, limits=limits, proxy=route.proxy)
        # It takes half the CPU for a delta, and knows no SOCKS.
        return AiohttpTransport(verify=context, client=partial(_session, route.socket, context))
    except (ImportError, ValueError, httpx.InvalidURL):
        raise ConfigError(
            "The proxy cannot be used. Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY; "
            "a SOCKS proxy needs the package `socksio`."
        ) from None  # Its URL may hold a password.


def _session(socket: str | None, context: ssl.SSLContext) -> aiohttp.ClientSession:
    import aiohttp

    connector = (
        aiohttp.UnixConnector(socket, keepalive_timeout=IDLE_SECONDS)
        if socket
        else aiohttp.TCPConnector(ssl=context, keepalive_timeout=IDLE_SECONDS)
    )
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        max_line_size=_MAX_HEADER,
        max_field_size=_MAX_HEADER,
    )
