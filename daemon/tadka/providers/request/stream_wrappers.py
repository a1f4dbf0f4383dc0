"""Streams that wrap another stream, to change what passes through to it."""

import asyncio

from tadka.kernel.reply_size import StreamedSize
from tadka.kernel.seams.provider import Stream


class Relay:
    """Forwards every call to `stream`. A subclass overrides the calls that it changes."""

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


class JoinedDeltas(Relay):
    """Joins text that arrives together into one delta, sent when the event loop is next free."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._parts: list[str] = []
        self._is_thought = False
        self._size = StreamedSize()  # The kernel can't count text that a wrapper holds back.
        self._failure: Exception | None = None

    def text(self, text: str) -> None:
        self._add(text, is_thought=False)

    def thinking(self, text: str) -> None:
        self._add(text, is_thought=True)

    def retry(self, reason: str, wait_seconds: float) -> None:
        self._parts, self._size = [], StreamedSize()
        super().retry(reason, wait_seconds)

    def flush(self) -> None:
        if self._failure:
            raise self._failure
        if self._parts:
            text, self._parts = "".join(self._parts), []
            send = self.stream.thinking if self._is_thought else self.stream.text
            send(text)

    def _flush_later(self) -> None:
        try:
            self.flush()
        except Exception as error:  # The next `flush` raises it inside the request.
            self._failure = error

    def _add(self, text: str, is_thought: bool) -> None:
        self._size.add(text)
        if is_thought != self._is_thought or self._failure:
            self.flush()
            self._is_thought = is_thought
        if not self._parts:
            asyncio.get_running_loop().call_soon(self._flush_later)
        self._parts.append(text)
