"""A stream in front of a stream, for a provider that wraps another."""

from tadka.kernel.provider import Stream


class Relay:
    """Passes everything on. A subclass changes what it needs to."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream

    def text(self, text: str) -> None:
        self.stream.text(text)

    def thinking(self, text: str) -> None:
        self.stream.thinking(text)

    def retry(self, reason: str, wait_seconds: float) -> None:
        self.stream.retry(reason, wait_seconds)

    def progress(self, title: str, done: int | None = None, total: int | None = None) -> None:
        self.stream.progress(title, done, total)

    def info(self, text: str) -> None:
        self.stream.info(text)
