"""The `read` tool: one page of a file or a folder."""

import asyncio
import codecs
from pathlib import Path
from typing import Annotated

from pydantic import Field

from tadka.kernel.errors import ToolError
from tadka.kernel.function import tool
from tadka.kernel.tool import ToolContext, ToolOutput
from tadka.kernel.workspace import Contents, Workspace
from tadka.tools.nearest import missing
from tadka.tools.results import (
    BODY_LIMIT,
    attempt,
    counted,
    file_key,
    fitting,
    legible,
    one_line,
    shown,
)
from tadka.tools.text import decode, why_not_text

LINE_LIMIT = 2_000
_LINE_BYTES = 4 * LINE_LIMIT + 4
"""Enough to hold more than `LINE_LIMIT` characters of any width."""
_STRIDE = 1 << 16


@tool(risk="read")
async def read(
    context: ToolContext,
    path: Path,
    offset: Annotated[int, Field(ge=0)] = 1,
    limit: Annotated[int, Field(ge=1)] = 2000,
) -> ToolOutput:
    """Read a text file, or list a folder. Each line comes as its number, a tab, then its text.

    Args:
        path: Relative to the working folder, or absolute.
        offset: The first line to show, from 1.
        limit: The most lines to show.
    """
    workspace, offset = context.workspace, max(offset, 1)
    name = shown(path, workspace)
    with attempt(f"read {name}"):
        try:
            contents = await workspace.read(path)
        except FileNotFoundError:
            raise await missing(path, workspace) from None
        except IsADirectoryError:
            return ToolOutput(_listing(await workspace.entries(path), offset, limit))
        seen = {file_key(path): contents.version}
        if reason := why_not_text(contents.data):
            note = f"{name} {reason}. Its size is {counted(contents.size, 'byte')}."
            return ToolOutput(note, is_error=True, files=seen)
        return ToolOutput(await _page(workspace, path, contents, offset, limit), files=seen)


def _listing(entries: list[str], offset: int, limit: int) -> str:
    if not entries:
        return "[The folder is empty.]"
    if offset > len(entries):
        raise ToolError(f"offset {offset} is past the folder's last entry, {len(entries)}.")
    lines = fitting(map(one_line, entries[offset - 1 : offset - 1 + limit]))
    end = offset - 1 + len(lines)
    if end < len(entries):
        lines.append(f"[Entries {offset}-{end} of {len(entries)}. Continue with offset={end + 1}.]")
    return "\n".join(lines)


async def _page(workspace: Workspace, path: Path, block: Contents, offset: int, limit: int) -> str:
    page, size, position = _Page(offset, limit), block.size, len(block.data)
    whole = position >= size
    data = block.data.removeprefix(codecs.BOM_UTF8)
    while data:
        if len(data) > _STRIDE:
            await asyncio.to_thread(page.feed, data)
        else:
            page.feed(data)
        if page.more or position >= size:
            break
        data = (await workspace.read(path, position)).data
        position += len(data)
    page.finish()
    if not page.lines:
        if not page.passed:
            return "[The file is empty.]"
        raise ToolError(f"offset {offset} is past the file's last line, {page.passed}.")
    if page.more:
        end = offset + len(page.lines) - 1
        total = data.count(b"\n") + (not data.endswith(b"\n")) if whole else f"{size:,} bytes"
        page.lines.append(f"[Lines {offset}-{end} of {total}. Continue with offset={end + 1}.]")
    return "\n".join(page.lines)


class _Page:
    """Gathers numbered lines from a file's blocks, and holds no more than it will show."""

    def __init__(self, offset: int, limit: int) -> None:
        self.lines: list[str] = []
        self.passed = 0
        """How many lines have ended."""
        self.more = False
        """The page is full, and the file goes on."""
        self._offset = offset
        self._limit = limit
        self._room = BODY_LIMIT
        self._line = b""
        self._length = 0

    def feed(self, data: bytes) -> None:
        at = self._skip(data)
        while at < len(data) and not self.more:
            if len(self.lines) == self._limit:
                self.more = True
                return
            newline = data.find(b"\n", at)
            end = len(data) if newline < 0 else newline
            self._line += data[at : min(end, at + _LINE_BYTES - len(self._line))]
            self._length += end - at
            if newline >= 0:
                self._line = self._line.removesuffix(b"\r")
                self._end_line()
            at = end + 1

    def finish(self) -> None:
        if self._length and not self.more:
            self._end_line()

    def _skip(self, data: bytes) -> int:
        """Pass the strides that lie wholly before the page, by counting their newlines."""
        at = 0
        while (end := data.rfind(b"\n", at, at + _STRIDE) + 1) and (
            passed := self.passed + data.count(b"\n", at, end)
        ) < self._offset:
            at, self.passed, self._line, self._length = end, passed, b"", 0
        return at

    def _end_line(self) -> None:
        self.passed += 1
        if self.passed >= self._offset:
            text = legible(decode(self._line))
            if len(text) > LINE_LIMIT:
                text = f"{text[:LINE_LIMIT]} [Line cut; it has {self._length:,} bytes.]"
            line = f"{self.passed}\t{text}"
            self._room -= len(line) + 1
            if self._room < 0:
                self.more = True
            else:
                self.lines.append(line)
        self._line, self._length = b"", 0
