"""The files that editors have open, and which of them have unsaved changes.

LSP never says whether a buffer is modified. A buffer counts as unsaved while its text is neither
the text that it last shared with the disk, nor what the disk holds now. So a buffer that the user
has not touched never hides a change on disk.
"""

import asyncio
import codecs
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tadka.kernel.errors import ToolError
from tadka.workspace import files
from tadka.workspace.tree.stamps import Stamp, stamp_of
from tadka_protocol.diagnostics import Diagnostic


class Editor(Protocol):
    """One connected editor. Its methods fail with `ToolError`."""

    @property
    def buffers(self) -> Mapping[Path, "Buffer"]: ...
    @property
    def diagnostics(self) -> Mapping[Path, list[Diagnostic]]: ...
    @property
    def is_plugin(self) -> bool:
        """Whether the editor saves and reloads when asked, and sends its diagnostics."""

    def shows_edits_of(self, session_id: str) -> bool:
        """Return whether that session's edits go to this editor's buffers, even to saved ones."""

    async def edit(self, buffer: "Buffer", text: str) -> None: ...
    async def save(self, buffer: "Buffer") -> None: ...
    def reload(self, buffer: "Buffer") -> None: ...
    async def wait_for_diagnostics(self, path: Path) -> None:
        """Wait for the next diagnostics of a file."""


@dataclass(frozen=True)
class _DiskState:
    stamp: Stamp = ()
    key: int | None = hash("")
    """The file's `_text_key`, or None if the file can't be compared with a text."""
    bom: bytes = b""
    crlf: bool = False


class Buffer:
    def __init__(self, editor: Editor, uri: str, path: Path, version: int) -> None:
        self.editor, self.uri, self.path, self.version = editor, uri, path, version
        self.lines: list[str] = []
        self.changed_at = time.monotonic()
        self.edited_by: set[str] = set()
        """The sessions that have edited the buffer, and have yet to offer to save it."""
        self._saved_key: int | None = None
        self._opened_version = version
        self._disk = _DiskState()
        self._following: asyncio.Task[None] | None = None
        self._check_again = False
        self._stand_ins = 0

    @property
    def text(self) -> str:
        return "".join(self.lines)

    @property
    def was_changed(self) -> bool:
        """Whether the text has changed since it last matched the disk."""
        return _text_key(self.text) != self._saved_key

    @property
    def has_diverged(self) -> bool:
        """Whether the disk had changed too at the last check, so a save would overwrite that."""
        return self._disk.key not in (None, self._saved_key)

    def changed(self) -> None:
        """Note a change of the text. It may be a reload, so check the disk before that changes."""
        self.changed_at, self._check_again = time.monotonic(), True
        if self._following is None or self._following.done():
            opened_key = _text_key(self.text) if self._saved_key is None else None
            self._following = asyncio.create_task(self._follow_disk(opened_key))

    def saved(self) -> None:
        self._saved_key = _text_key(self.text)
        self.edited_by.clear()

    @contextmanager
    def standing_in(self) -> Iterator[None]:
        """Count as unsaved for a while, so that what is written to the file comes here instead."""
        self._stand_ins += 1
        try:
            yield
        finally:
            self._stand_ins -= 1

    async def is_unsaved(self) -> bool:
        if self._stand_ins:
            return True
        if self._following and self._saved_key is None:
            await asyncio.shield(self._following)
        if self.was_changed:
            await self._check_disk(_DiskState())
        return self.was_changed

    async def matches_disk(self) -> bool:
        await self._check_disk(_DiskState())
        return self._disk.key == _text_key(self.text)

    def as_file(self, text: str) -> bytes:
        """Return the bytes that saving `text` would write. Editors hide a BOM; some hide CRLF."""
        if self._disk.crlf and "\r\n" not in text:
            text = text.replace("\n", "\r\n")
        return self._disk.bom + text.removeprefix("\ufeff").encode(errors="replace")

    def as_text(self, data: bytes) -> str:
        """Return the text that the editor would show for a file's bytes."""
        text = data.removeprefix(self._disk.bom).decode(errors="replace")
        if self._disk.crlf and "\r\n" not in self.text:
            text = text.replace("\r\n", "\n")
        bom = "\ufeff" if self.text.startswith("\ufeff") else ""
        return bom + text.removeprefix("\ufeff")

    async def _follow_disk(self, opened_key: int | None) -> None:
        while self._check_again:
            self._check_again = False
            await self._check_disk(self._disk)
            if self._saved_key is None:
                self._saved_key = opened_key if self._was_opened_saved() else self._disk.key

    def _was_opened_saved(self) -> bool:
        """Guess whether the text was unmodified when it was opened, even if the disk differs."""
        if self._disk.key is None:
            # The two can't be compared. A plugin sends `didSave` if a later version is unmodified.
            return self._opened_version <= 1 or not self.editor.is_plugin
        return self._opened_version == 0 and bool(self._disk.stamp)

    async def _check_disk(self, known: _DiskState) -> None:
        self._disk = disk = await asyncio.to_thread(_read_disk, self.path, known)
        if disk.key != self._saved_key and disk.key == _text_key(self.text):
            self.saved()


class Editors:
    """All the editors that are connected to one daemon."""

    def __init__(self) -> None:
        self.connected: set[Editor] = set()

    def buffers_of(self, path: Path) -> list[Buffer]:
        """Return the buffers of a file, the most recently changed first."""
        found = [each.buffers[path] for each in self.connected if path in each.buffers]
        return sorted(found, key=lambda buffer: -buffer.changed_at)

    def buffers_under(self, path: Path) -> list[Buffer]:
        every = (buffer for each in self.connected for buffer in each.buffers.values())
        return [buffer for buffer in every if buffer.path.is_relative_to(path)]

    async def unsaved(self, path: Path) -> Buffer | None:
        for buffer in self.buffers_of(path):
            if await buffer.is_unsaved():
                return buffer
        return None

    async def unsaved_files(self, *tops: Path) -> dict[Path, bytes]:
        """Return the contents of the unsaved buffers at or under these paths."""
        paths = sorted({buffer.path for top in tops for buffer in self.buffers_under(top)})
        return {
            path: buffer.as_file(buffer.text)
            for path in paths
            if (buffer := await self.unsaved(path))
        }

    def diagnostics(self, top: Path) -> Iterator[tuple[Path, Diagnostic]]:
        for editor in self.connected:
            for path, found in sorted(editor.diagnostics.items()):
                if path.is_relative_to(top):
                    yield from ((path, each) for each in found)


def _text_key(text: str) -> int:
    """Return a hash that is equal for texts that differ only in what editors add or hide."""
    return hash(text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n"))


def _read_disk(path: Path, known: _DiskState) -> _DiskState:
    try:
        if (stamp := stamp_of(os.stat(path))) == known.stamp:
            return known
        contents = files.read(path)
    except FileNotFoundError:
        return _DiskState()
    except (OSError, ToolError):
        return _DiskState(key=None)
    data = contents.data
    try:
        key = _text_key(data.decode()) if len(data) == contents.size else None
    except UnicodeDecodeError:
        key = None
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return _DiskState(stamp, key, bom, crlf=2 * data.count(b"\r\n") > data.count(b"\n"))
