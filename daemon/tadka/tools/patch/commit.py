"""Writing the files of a patch, and putting them all back if one of them fails."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.workspace import Workspace
from tadka.tools.file_change import reporting_failed_write
from tadka.tools.patch.plan import PlannedFile


class PartlyApplied(ToolError):
    """A write failed, and some of the files before it could not be put back."""


async def commit(workspace: Workspace, files: Sequence[PlannedFile]) -> dict[Path, str]:
    """Change all the files or none, and return the version of each one that was written.

    A cancel waits for the end, since it would otherwise leave half of a patch.
    """
    task = asyncio.create_task(_Commit(workspace).run(files))
    try:
        return await asyncio.shield(task)
    finally:
        if not task.done():
            await asyncio.wait([task])


class _Commit:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._undo: list[tuple[str, Callable[[], Awaitable[object]]]] = []

    async def run(self, files: Sequence[PlannedFile]) -> dict[Path, str]:
        versions = {}
        try:
            for file in files:
                if file.after is not None:
                    with reporting_failed_write(file.name):
                        versions[file.path] = await self._write(file, file.after)
            # Removals come last, so that a crash in the midst of a move loses nothing.
            for file in files:
                if file.after is None:
                    with reporting_failed_write(file.name, "delete"):
                        await self._remove(file)
        except ToolError as error:
            if failures := await self._roll_back():
                text = f"{error} The patch is partly applied: {' '.join(failures)}"
                raise PartlyApplied(text) from None
            raise ToolError(f"{error} No file was changed.") from None
        return versions

    async def _write(self, file: PlannedFile, data: bytes) -> str:
        workspace, path, before = self._workspace, file.path, file.before
        source = file.moved_from.before if file.moved_from else None
        if before and (source is None or source.mode == before.mode):
            version = await workspace.write(path, data, replaces=before.version)
            undo = partial(workspace.write, path, before.data, replaces=version)
            self._undo.append((file.name, undo))
            return version
        await self._remove(file)
        folders = await self._missing_folders(path)
        mode = source.mode if source else None
        version = await workspace.write(path, data, replaces=None, mode=mode)
        self._undo.append((file.name, partial(workspace.remove, path, version, folders=folders)))
        return version

    async def _remove(self, file: PlannedFile) -> None:
        if old := file.before:
            await self._workspace.remove(file.path, old.version)
            undo = partial(self._workspace.write, file.path, old.data, replaces=None, mode=old.mode)
            self._undo.append((file.name, undo))

    async def _missing_folders(self, path: Path) -> int:
        for count, folder in enumerate(path.parents):
            try:
                await self._workspace.entries(folder)
            except FileNotFoundError:
                continue
            except (OSError, ToolError):
                pass  # It is there, though it can't be listed.
            return count
        return 0

    async def _roll_back(self) -> list[str]:
        """Undo each step, the last one first, and return what went wrong."""
        failures = []
        for name, undo in reversed(self._undo):
            try:
                with reporting_failed_write(name, "put back"):
                    await undo()
            except ToolError as error:
                failures.append(str(error))
        return failures
