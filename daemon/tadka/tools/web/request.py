"""The web tools' requests: look a host up once, GET from it, and read a bounded body."""

from __future__ import annotations

import asyncio
import gzip
import io
import ssl
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from tadka.http.address import as_address, host_of
from tadka.http.failures import certificate_problem, network_problem
from tadka.http.network import BadProxy, Network, look_up
from tadka.http.pinned import Route, get_pinned
from tadka.kernel.errors import ConfigError, ToolError
from tadka_protocol.version import VERSION

if TYPE_CHECKING:
    import httpx

MAX_BYTES = 5_000_000
SECONDS = 60.0
CONNECT_SECONDS = 10.0


@asynccontextmanager
async def deadline(action: str) -> AsyncIterator[None]:
    """Limit a block to `SECONDS`. `action` completes the error's "Can't ..." sentence."""
    try:
        async with asyncio.timeout(SECONDS):
            yield
    except TimeoutError:
        raise ToolError(
            f"Can't {action}: it took over {SECONDS:g} seconds. Try later, or another source."
        ) from None


async def find_route(url: httpx.URL, network: Network) -> Route:
    """Look the host up. This is the only look-up, so a name can't change after it is checked."""
    host = host_of(url)
    proxy = network.proxy(url.scheme == "https", url.netloc.decode())
    try:
        addresses = [address] if (address := as_address(host)) else await look_up(host)
    except OSError as error:
        if proxy:
            return Route(url, network, [], proxy)
        raise ToolError(
            f"Can't find the host {host}: {error.strerror}. Check its spelling and the network."
        ) from error
    on_this_machine = all(address.is_loopback for address in addresses)
    return Route(url, network, addresses, None if on_this_machine else proxy)


@asynccontextmanager
async def get(route: Route, accept: str) -> AsyncIterator[httpx.Response]:
    """Yield the response with its body unread, and turn any failure into a `ToolError`."""
    import httpx

    headers = {"User-Agent": f"tadka/{VERSION}", "Accept": accept, "Accept-Encoding": "gzip"}
    try:
        async with get_pinned(route, headers, CONNECT_SECONDS) as response:
            yield response
    except ConfigError as error:
        raise ToolError(
            f"The trusted certificates can't be loaded: {error.__cause__}. "
            "Ask the user to check SSL_CERT_FILE and SSL_CERT_DIR."
        ) from error
    except BadProxy:
        raise ToolError(
            "The proxy can't be used. Ask the user to check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY."
        ) from None
    except (httpx.TransportError, ssl.SSLError) as error:
        raise ToolError(_explain(error, route)) from error


async def read_body(response: httpx.Response, limit: int = MAX_BYTES) -> bytes:
    """Read a body of up to `limit` bytes. Gzip is undone here, since httpx sets it no bound."""
    too_large = ToolError(
        f"The reply is over the limit of {limit:,} bytes. Fetch a smaller page, or download it "
        "with a command."
    )
    coding = response.headers.get("content-encoding", "").lower() or "identity"
    if coding not in ("identity", "gzip"):
        raise ToolError(
            f"The reply is encoded as {coding[:40]!r}, though only gzip was asked for. "
            "Download it with a command."
        )
    if int(response.headers.get("content-length", 0)) > limit:
        raise too_large
    received = io.BytesIO()
    async for chunk in response.aiter_raw():
        received.write(chunk)
        if received.tell() > limit:
            raise too_large
    if coding == "identity":
        return received.getvalue()
    received.seek(0)
    try:
        body = await asyncio.to_thread(gzip.GzipFile(fileobj=received).read, limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ToolError(f"The reply's gzip data is damaged: {error}. Try again.") from error
    if len(body) > limit:
        raise too_large
    return body


def status_of(response: httpx.Response) -> str:
    return f"{response.status_code} {response.reason_phrase[:100]}".strip()


def _explain(error: Exception, route: Route) -> str:
    import httpx

    place = route.url.netloc.decode()
    if problem := certificate_problem(error):
        return (
            f"The certificate of {place} is not trusted: {problem.rstrip('.')}. "
            "If a private authority signed it, the user can set SSL_CERT_FILE to that authority's."
        )
    why = network_problem(error)
    if isinstance(error, httpx.ConnectTimeout):
        why = f"no answer in {CONNECT_SECONDS:g} seconds"
    text = f"The request to {place} failed: {why}. Check the URL, or try later."
    if route.proxy:
        text += " It went through a proxy: see HTTPS_PROXY, HTTP_PROXY and NO_PROXY."
    return text
