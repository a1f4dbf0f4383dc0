"""The files of a session's /tmp, by the names that its sandboxed commands know them by."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.workspace import Contents, Found, Hidden, Match
from tadka.workspace.local import LocalWorkspace

TMP = Path(os.path.realpath("/tmp"))


def is_in_session(path: Path, folder: Path | None) -> bool:
    """Return whether a session, whose /tmp is kept in `folder`, has put something at this path.

    Where the machine has the path too, a folder or a nested empty file does not count. It may be
    only a mount point, as on the way to a workspace under /tmp.
    """
    if folder is None or not os.path.lexists(own := folder / path.relative_to(TMP)):
        return False
    if not os.path.lexists(path):
        return True
    return os.path.isfile(own) and (path.parent == TMP or os.path.getsize(own) > 0)


class TmpFiles(LocalWorkspace):
    """A workspace for one call on a path under /tmp, which it finds in `folder`.

    A link there was made by a sandboxed command, and means something else outside the sandbox. So
    none is followed.
    """

    def __init__(self, workspace: LocalWorkspace, folder: Path) -> None:
        super().__init__(workspace.cwd, workspace.env)
        self._folder = Path(os.path.realpath(folder))

    async def read(self, path: Path, start: int = 0) -> Contents:
        return await super().read(await self._stored(path), start)

    async def write(
        self, path: Path, data: bytes, *, replaces: str | None, mode: int | None = None
    ) -> str:
        return await super().write(await self._stored(path), data, replaces=replaces, mode=mode)

    async def remove(self, path: Path, version: str, *, folders: int = 0) -> None:
        await super().remove(await self._stored(path), version, folders=folders)

    async def entries(self, path: Path) -> list[str]:
        return await super().entries(await self._stored(path))

    async def find(
        self, path: Path, glob: str, *, limit: int, hidden: Hidden = None, ignored: bool = False
    ) -> Found[Path]:
        stored, hidden = await self._stored(path), self._by_shown_name(hidden)
        found = await super().find(stored, glob, limit=limit, hidden=hidden, ignored=ignored)
        return replace(found, first=[*map(self._shown, found.first)])

    async def search(
        self,
        path: Path,
        pattern: str,
        *,
        glob: str,
        ignore_case: bool,
        limit: int,
        hidden: Hidden = None,
        context: tuple[int, int] = (0, 0),
        per_file: bool = False,
        ignored: bool = False,
    ) -> Found[Match]:
        stored, hidden = await self._stored(path), self._by_shown_name(hidden)
        found = await super().search(
            stored,
            pattern,
            glob=glob,
            ignore_case=ignore_case,
            limit=limit,
            hidden=hidden,
            context=context,
            per_file=per_file,
            ignored=ignored,
        )
        return replace(found, first=[replace(m, path=self._shown(m.path)) for m in found.first])

    async def _stored(self, path: Path) -> Path:
        stored = self._folder / path.relative_to(TMP)
        if await asyncio.to_thread(os.path.realpath, stored) != str(stored):
            raise ToolError(
                f"{path} leads through a link in the sandbox's /tmp, which only commands follow. "
                "Give the path that it leads to, or use bash."
            )
        return stored

    def _shown(self, stored: Path) -> Path:
        return TMP / stored.relative_to(self._folder)

    def _by_shown_name(self, hidden: Hidden) -> Hidden:
        return (lambda name: hidden(str(self._shown(Path(name))))) if hidden else None
