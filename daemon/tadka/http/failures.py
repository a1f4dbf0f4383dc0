"""Finds the reason for a failed request, under the layers of errors that wrap it."""

import os
import socket
import ssl
from collections.abc import Iterator

_CLOSED = "the connection was closed"
_PROBLEMS = {
    "its compressed data is damaged": {"DecodingError", "ContentEncodingError"},
    _CLOSED: {"ClientPayloadError", "PayloadEncodingError"},
    "its answer was not valid HTTP": {"HttpProcessingError"},
    "it redirects without end": {"TooManyRedirects"},
    "no answer came in time": {"TimeoutException", "TimeoutError"},
}
"""The words for the HTTP libraries' errors. They go by name, so that no library need be loaded."""


def request_errors() -> tuple[type[Exception], ...]:
    """Return the exceptions that a failed request raises. A function lets httpx load late."""
    import httpx

    return httpx.RequestError, httpx.InvalidURL, UnicodeError, TimeoutError


def root_cause(error: BaseException) -> BaseException:
    """Return the system's error that the HTTP libraries wrapped, or `error` if there is none."""
    for link in _chain(error):
        is_wrapper = type(link).__module__.startswith("aiohttp")
        if isinstance(link, OSError) and link.errno and not is_wrapper:
            return link
    return error


def certificate_problem(error: BaseException) -> str | None:
    """Return why the server's certificate was refused, if that caused `error`."""
    cause = root_cause(error)
    return cause.verify_message if isinstance(cause, ssl.SSLCertVerificationError) else None


def network_problem(error: BaseException) -> str:
    """Say in plain words why a request failed.

    A library's own text is not used: it is full of class names, and may hold the whole URL.
    """
    cause = root_cause(error)
    if isinstance(cause, ssl.SSLError):
        return _tls_problem(cause)
    if isinstance(cause, socket.gaierror):
        return "no host of that name was found"
    if isinstance(cause, OSError) and cause.errno:
        return os.strerror(cause.errno).lower()
    if type(error).__name__ == "ProxyError":  # Its text is the proxy's own answer.
        return f"the proxy refused it ({str(error)[:200]})"
    names = {kind.__name__ for link in _chain(error) for kind in type(link).__mro__}
    return next((words for words, kinds in _PROBLEMS.items() if names & kinds), _CLOSED)


def _tls_problem(error: ssl.SSLError) -> str:
    reason = getattr(error, "reason", None) or ""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
    if reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return "its answer was not HTTPS, so the URL may need http://"
    if not reason or "EOF" in reason:
        return _CLOSED
    return f"the secure connection failed ({reason.lower().replace('_', ' ')})"


def _chain(error: BaseException) -> Iterator[BaseException]:
    """Yield an error, then its cause, and so on."""
    link: BaseException | None = error
    while link:
        yield link
        group = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        link = group[0] if group else link.__cause__ or link.__context__
