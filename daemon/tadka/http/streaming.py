"""The transport for streamed replies: httpx on aiohttp, which takes half the CPU for each delta.

Importing this module is slow, so `pool` does that in a thread.
"""

import ssl
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from tadka.http.failures import network_problem
from tadka.http.network import BadProxy, parse_proxy

_MAX_HEADER_BYTES = 100_000
_HTTP_ERRORS = aiohttp.ClientError, aiohttp.http.HttpProcessingError
_FAILURES = *_HTTP_ERRORS, ssl.SSLError, ConnectionResetError, EOFError


class StreamingTransport(AiohttpTransport):
    """Any number of connections by one route. It reads no variable and keeps no cookie."""

    def __init__(
        self, socket: str | None, proxy: str | None, context: ssl.SSLContext, idle_seconds: float
    ) -> None:
        url = parse_proxy(proxy) if proxy else None
        if url and (":" in url.username or not (url.username + url.password).isascii()):
            raise BadProxy  # Basic authentication can't carry these.
        connector: aiohttp.BaseConnector
        if socket:
            connector = aiohttp.UnixConnector(socket, limit=0, keepalive_timeout=idle_seconds)
        elif url is None or (url.scheme in ("http", "https") and url.raw_host):
            connector = aiohttp.TCPConnector(ssl=context, limit=0, keepalive_timeout=idle_seconds)
        else:
            from aiohttp_socks import ProxyConnector

            socks, url = str(url).replace("socks5h:", "socks5:", 1), None
            try:
                connector = ProxyConnector.from_url(
                    socks, rdns=True, ssl=context, limit=0, keepalive_timeout=idle_seconds
                )
            except ValueError:
                raise BadProxy from None
        session = aiohttp.ClientSession(
            connector=connector,
            proxy=str(url) if url else None,
            cookie_jar=aiohttp.DummyCookieJar(),
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
            raise_for_status=_drop_reason,
        )
        super().__init__(verify=context, client=session)

    @asynccontextmanager
    async def stream(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        """Send `request`, and yield the response with its body unread.

        A failure to send or to read is raised as an httpx error whose text holds no URL.
        """
        try:
            async with aclosing(await self.handle_async_request(request)) as response:
                yield response
        except Exception as error:
            # httpx-aiohttp translates only some errors, and calls a broken reply a `ConnectError`.
            original = error.__cause__ if isinstance(error, httpx.TransportError) else error
            if isinstance(original, _FAILURES) or (original and _is_from_socks(original)):
                raise _translate(original) from original
            raise


async def _drop_reason(response: aiohttp.ClientResponse) -> None:
    """Forget the reason phrase, since httpx-aiohttp fails on one that is not UTF-8."""
    response.reason = None


def _is_from_socks(error: BaseException) -> bool:
    return type(error).__module__.startswith("aiohttp_socks")


def _translate(error: BaseException) -> Exception:
    if isinstance(error, aiohttp.InvalidURL):
        return httpx.InvalidURL("the URL is not valid")
    is_socks_timeout = type(error).__name__ == "ProxyTimeoutError"
    if isinstance(error, aiohttp.ConnectionTimeoutError) or is_socks_timeout:
        return httpx.ConnectTimeout("no answer")
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return httpx.ProxyError(f"the proxy answered {error.status}")
    if _is_from_socks(error) and type(error).__name__ == "ProxyError":
        return httpx.ProxyError(network_problem(error))
    if isinstance(error, aiohttp.ClientConnectorError) or _is_from_socks(error):
        return httpx.ConnectError(network_problem(error))
    return httpx.ReadError(network_problem(error))
