"""One attempt at a streamed reply: post the request, and feed its events to a wire's reader."""

from __future__ import annotations

import asyncio
import json
import os
import ssl
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, cast

from tadka.kernel.errors import ConfigError, ProviderError, Unreachable
from tadka.providers.connections import Handshake, borrow
from tadka.providers.failures import failure
from tadka.providers.retries import Patience, Transient
from tadka.providers.service import Service
from tadka.providers.sse import EventSplitter
from tadka_protocol.messages import Message
from tadka_protocol.version import VERSION

if TYPE_CHECKING:
    from collections.abc import AsyncGenerator

    import httpx

MAX_REPLY_BYTES = 256 * 1024 * 1024
_MAX_ERROR_BYTES = 64 * 1024
# Only a body that was read to its end leaves the connection fit to use again.
_DRAIN_SECONDS = 0.25
# After the stop reason, only the usage is still to come.
_USAGE_SECONDS = 10
_HEADERS = {
    "accept": "text/event-stream",
    # A compressed body could expand past every bound before we see it.
    "accept-encoding": "identity",
    "content-type": "application/json",
    "user-agent": f"tadka/{VERSION}",
}
_WRONG_SHAPE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class Reader(Protocol):
    """Builds one reply from a wire's events."""

    stop: str | None
    """The wire's stop reason. Once it has come, the reply is whole even if the stream breaks."""
    closed: bool
    """The wire's last event has come."""

    def read(self, event: dict[str, Any]) -> bool:
        """Take one event, and say whether it was more than a keep-alive."""

    def message(self) -> Message: ...


class Failed(Exception):
    """Raised by a reader for an event that ends the reply in failure."""


@dataclass(frozen=True)
class Exchange:
    """A request that is ready to send, any number of times."""

    service: Service
    patience: Patience
    model: str
    path: str
    headers: Mapping[str, str]
    content: bytes

    async def attempt(self, reader: Reader) -> Message:
        """Raises `Transient` where another attempt may succeed."""
        async with borrow(self.service) as client:
            import httpx

            try:
                async with asyncio.timeout(self.patience.idle) as deadline:
                    response = await client.send(self._request(), stream=True)
                    async with aclosing(response):
                        await self._receive(response, reader, deadline)
            except (httpx.RequestError, ssl.SSLError, TimeoutError) as error:
                if not (reader.stop or reader.closed):
                    raise self._lost(error) from error
        try:
            return reader.message()
        except _WRONG_SHAPE as error:
            raise self._garbled(error) from error

    def _request(self) -> httpx.Request:
        import httpx

        headers = {**_HEADERS, **self.headers, **self.service.headers}
        try:
            return httpx.Request(
                "POST",
                self.service.url(self.path),
                headers={name: value for name, value in headers.items() if value},
                content=self.content,
                extensions={"timeout": {"connect": self.patience.connect}, "trace": Handshake()},
            )
        except (httpx.InvalidURL, UnicodeError):
            raise ConfigError(
                f"{self.service.place} is not a valid URL. Check {self.service.url_setting}."
            ) from None

    async def _receive(
        self, response: httpx.Response, reader: Reader, deadline: asyncio.Timeout
    ) -> None:
        splitter = EventSplitter()
        head = bytearray()
        size, heard = 0, False
        async with aclosing(cast("AsyncGenerator[bytes]", response.aiter_bytes())) as chunks:
            async for chunk in chunks:
                size += len(chunk)
                if size > MAX_REPLY_BYTES:
                    raise self._garbled(f"it is larger than {MAX_REPLY_BYTES >> 20} MiB")
                if not heard:
                    head += chunk[: _MAX_ERROR_BYTES - len(head)]
                if not response.is_success:
                    if len(head) == _MAX_ERROR_BYTES:
                        break
                elif not reader.closed and self._feed(splitter, chunk, reader):
                    heard = True
                    self._extend(deadline, reader)

        if not response.is_success:
            status = response.status_code
            raise failure(self.service, self.model, bytes(head), status, response.headers)
        if not reader.closed:
            # Some servers leave out the blank line after their last event.
            heard |= self._feed(splitter, b"\n\n", reader)
        if reader.stop or reader.closed:
            return
        if heard or "event-stream" in response.headers.get("content-type", "") or not head.strip():
            raise self._broke_off("the stream ended early")
        if b'"error"' in head:
            raise failure(self.service, self.model, bytes(head), None, response.headers)
        raise ProviderError(
            f"{self.service.place} did not answer with an event stream. Check that "
            f"{self.service.url_setting} is the API's base URL, and that the server can stream."
        )

    def _extend(self, deadline: asyncio.Timeout, reader: Reader) -> None:
        wait = self.patience.idle
        if reader.closed or reader.stop:
            wait = min(wait, _DRAIN_SECONDS if reader.closed else _USAGE_SECONDS)
        when = asyncio.get_running_loop().time() + wait
        # The deadline may lag by a hundredth, which saves making a timer for every delta.
        if abs(when - (deadline.when() or 0)) > wait / 100 and not deadline.expired():
            deadline.reschedule(when)

    def _feed(self, splitter: EventSplitter, chunk: bytes, reader: Reader) -> bool:
        progress = False
        try:
            for name, data in splitter.feed(chunk):
                data = data.strip()
                event = json.loads(data.decode(errors="replace")) if data[:1] == b"{" else None
                if name == b"error" or (event and event.get("error")):
                    raise failure(self.service, self.model, data, None, {})
                if event:
                    progress |= reader.read(event)
                if data == b"[DONE]" or reader.closed:
                    reader.closed = True
                    return True
        except Failed as error:
            raise self._broke_off(str(error)) from error
        except _WRONG_SHAPE as error:
            raise self._garbled(error) from error
        return progress

    def _broke_off(self, why: str) -> Transient:
        reason = f"The reply of {self.service.name} at {self.service.place} broke off: {why}."
        return Transient(Unreachable, reason, "Check the connection and the server, and try again.")

    def _garbled(self, why: Exception | str) -> Transient:
        words = self.service.redact(str(why)).partition("\n")[0]
        reason = f"The reply of {self.service.name} cannot be read: {words}."
        fix = f"Check that {self.service.url_setting} names a server that speaks this wire."
        return Transient(ProviderError, reason, fix, retries=1)

    def _lost(self, error: Exception) -> Exception:
        import httpx

        service = self.service
        where = f"{service.name} at {service.place}"
        fix = f"Check the network, that the server is running, and {service.url_setting}."
        if isinstance(error, TimeoutError):
            reason = f"No more of the reply came from {where} in {self.patience.idle:g} seconds."
            return Transient(Unreachable, reason, fix, retries=1)
        if isinstance(error, httpx.ConnectTimeout):
            reason = f"Cannot reach {where}: no answer in {self.patience.connect:g} seconds."
            return Transient(Unreachable, reason, fix, retries=1)
        cause = _root_cause(error)
        words = service.redact(_describe(cause)).rstrip(".")
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Unreachable(
                f"The certificate of {where} is not trusted: {cause.verify_message}. "
                "If a private authority signed it, set SSL_CERT_FILE to that authority's."
            )
        if isinstance(error, httpx.ProxyError):
            fix = "Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY."
        elif not isinstance(error, httpx.ConnectError):
            return self._broke_off(words)
        return Transient(Unreachable, f"Cannot reach {where}: {words}.", fix, retries=2)


def _root_cause(error: BaseException) -> BaseException:
    """The system's own error, which httpx wraps in several with less to say."""
    link: BaseException | None = error
    while link:
        if isinstance(link, OSError) and link.errno:
            return link
        group = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        link = group[0] if group else link.__cause__ or link.__context__
    return error


def _describe(error: BaseException) -> str:
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno).lower()
    return getattr(error, "strerror", None) or str(error) or "the connection was closed"
