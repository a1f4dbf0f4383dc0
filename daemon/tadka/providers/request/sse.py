"""Splits a body into server-sent events or JSON lines, as bytes so that only CR or LF ends one."""

from codecs import BOM_UTF8

from tadka.kernel.reply_size import ReplyTooLarge

MAX_EVENT_BYTES = 16 * 1024 * 1024


class EventSplitter:
    """Takes a body in pieces cut anywhere, and returns each event's name and data.

    A body that is one JSON object, on any number of lines, is one event.
    """

    def __init__(self) -> None:
        self._partial = bytearray()
        self._after_cr = False
        self._name = b""
        self._data: list[bytes] = []
        self._size = 0
        self._is_first_line = True
        self._is_object = False

    def feed(self, chunk: bytes) -> list[tuple[bytes, bytes]]:
        """Return the events that `chunk` completes. Raise `ReplyTooLarge` if one is endless."""
        if not chunk:
            return []
        lines = chunk.splitlines()
        if self._after_cr and chunk.startswith(b"\n"):
            del lines[0]
        self._after_cr = chunk.endswith(b"\r")
        rest = b"" if chunk.endswith((b"\n", b"\r")) else lines.pop()
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest

        events = []
        for line in lines:
            if self._is_first_line and (line := line.removeprefix(BOM_UTF8).lstrip()):
                self._is_first_line = False
                self._is_object = line.startswith(b"{") and not line.endswith(b"}")
            if not line:
                if self._data:
                    events.append((self._name, b"\n".join(self._data)))
                self._name, self._data, self._size = b"", [], 0
                continue
            if self._is_object:
                line = b"data:" + line
            elif line.startswith(b"{") and line.endswith(b"}") and not self._data:
                events.append((b"", line))
                continue
            field, _, value = line.removeprefix(BOM_UTF8).partition(b":")
            if field == b"data":
                self._data.append(value.removeprefix(b" "))
                self._size += len(line)
            elif field == b"event":
                self._name = value.strip()
        if self._size + len(self._partial) > MAX_EVENT_BYTES:
            raise ReplyTooLarge
        return events
