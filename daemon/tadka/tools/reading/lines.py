"""A page of numbered lines, read from a file of any size in bounded memory."""

import asyncio
import codecs
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.workspace import Contents
from tadka.kernel.state.seen import LAST_LINE, Lines, line_ranges
from tadka.tools import results
from tadka.tools.text import decode

LINE_LIMIT = 2_000
_LINE_BYTES = 4 * LINE_LIMIT + 4
"""The bytes kept of a line: enough for more than `LINE_LIMIT` characters of any width."""
_CHUNK_BYTES = 1 << 16


class Page(NamedTuple):
    text: str
    numbers: range
    """The lines that it shows."""
    unseen: Lines
    """The lines that it leaves out or cuts."""


async def page_of_text(text: str, offset: int, limit: int, room: int) -> Page:
    """Return a page of a text that is all in memory."""
    data = text.encode()
    return await page_of_file(None, Contents(data, len(data), ""), offset, limit, room)


async def page_of_file(
    read_from: Callable[[int], Awaitable[Contents]] | None,
    block: Contents,
    offset: int,
    limit: int,
    room: int,
) -> Page:
    """Return at most `limit` lines from `offset` on, in at most `room` bytes.

    After the file's first `block`, this gets later ones from `read_from` as needed.
    """
    page = _PageBuilder(offset, limit, room)
    position, size = len(block.data), block.size
    data = block.data.removeprefix(codecs.BOM_UTF8)
    while data:
        if len(data) > _CHUNK_BYTES:
            await asyncio.to_thread(page.feed, data)
        else:
            page.feed(data)
        if page.has_more or position >= size or read_from is None:
            break
        data = (await read_from(position)).data
        position += len(data)
    page.finish()
    if not page.lines_read:
        return Page("[The file is empty.]", range(0), [])
    if not page.lines:
        raise ToolError(f"offset {offset} is past the file's last line, {page.lines_read}.")
    end = offset + len(page.lines) - 1
    unseen = [(1, offset - 1), *((number, number) for number in page.cut)]
    if page.has_more:
        unseen.append((end + 1, LAST_LINE))
        line_count = data.count(b"\n") + (0 if data.endswith(b"\n") else 1)
        total = line_count if len(block.data) >= size else f"{size:,} bytes"
        page.lines.append(f"[Lines {offset}-{end} of {total}. Continue with offset={end + 1}.]")
    return Page("\n".join(page.lines), range(offset, end + 1), line_ranges(unseen))


class _PageBuilder:
    """Gathers numbered lines from a file's blocks, and holds no more than it will show."""

    def __init__(self, offset: int, limit: int, room: int) -> None:
        self.lines: list[str] = []
        self.cut: list[int] = []
        """The numbers of the lines that are too long to show whole."""
        self.lines_read = 0
        """How many of the file's lines have been read to their end."""
        self.has_more = False
        """Whether the page is full while the file goes on."""
        self._offset = offset
        self._limit = limit
        self._room = room
        self._line = b""
        self._line_length = 0

    def feed(self, data: bytes) -> None:
        at = self._skip(data)
        while at < len(data) and not self.has_more:
            if len(self.lines) == self._limit:
                self.has_more = True
                return
            newline = data.find(b"\n", at)
            end = len(data) if newline < 0 else newline
            self._line += data[at : min(end, at + _LINE_BYTES - len(self._line))]
            self._line_length += end - at
            if newline >= 0:
                self._line = self._line.removesuffix(b"\r")
                self._end_line()
            at = end + 1

    def finish(self) -> None:
        if self._line_length and not self.has_more:
            self._end_line()

    def _skip(self, data: bytes) -> int:
        """Skip the chunks that lie wholly before the page, and return the position after them."""
        at = 0
        while end := data.rfind(b"\n", at, at + _CHUNK_BYTES) + 1:
            lines_read = self.lines_read + data.count(b"\n", at, end)
            if lines_read >= self._offset:
                break
            at, self.lines_read = end, lines_read
            self._line, self._line_length = b"", 0
        return at

    def _end_line(self) -> None:
        self.lines_read += 1
        if self.lines_read >= self._offset:
            text = results.replace_undecodable(decode(self._line))
            if len(text) > LINE_LIMIT:
                self.cut.append(self.lines_read)
                text = f"{text[:LINE_LIMIT]} [Line cut; it has {self._line_length:,} bytes.]"
            line = f"{self.lines_read}\t{text}"
            self._room -= len(line.encode()) + 1
            if self._room < 0 and self.lines:
                self.has_more = True
            else:
                self.lines.append(line)
        self._line, self._line_length = b"", 0
