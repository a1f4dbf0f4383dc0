"""Puts stored versions of files back, on disk or in the editors that have them unsaved."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.server.changes.checkpoints import Checkpoints, Unsaved
from tadka.server.changes.rewind_plan import stored_copy
from tadka.workspace.buffered import BufferedWorkspace
from tadka.workspace.checkpoints import versions
from tadka_protocol.events import FileChange


async def put_back(
    checkpoints: Checkpoints,
    steps: list[FileChange],
    new_folders: Mapping[str, int],
    unsaved: Unsaved,
) -> dict[str, str]:
    """Make these changes, each only if its file is still `before`. Return why any failed, by path.

    Args:
        new_folders: For each path to be removed, how many folders the session created for it.
    """
    in_editor = [step for step in steps if checkpoints.path_of(step.path) in unsaved]
    on_disk = [step for step in steps if step not in in_editor]
    failed = await asyncio.to_thread(_restore_files, checkpoints, on_disk, new_folders)
    failed |= await _restore_buffers(checkpoints, in_editor)
    for step in on_disk:
        for buffer in checkpoints.editors.buffers_of(checkpoints.path_of(step.path)):
            buffer.editor.reload(buffer)
    return failed


def _restore_files(
    checkpoints: Checkpoints, steps: list[FileChange], new_folders: Mapping[str, int]
) -> dict[str, str]:
    """Put back the files on disk, removals first. Return each failure's reason, by path.

    A step with `moved_from` and the removal of that path are both done, or neither is.
    """
    failed: dict[str, str] = {}
    by_path = {step.path: step for step in steps}

    def restore(step: FileChange) -> bool:
        path = checkpoints.path_of(step.path)
        try:
            versions.restore(path, step.before, stored_copy(checkpoints.log, step.after))
        except (OSError, ToolError) as error:
            failed[step.path] = _why_failed(path, error)
        return step.path not in failed

    for step in sorted(steps, key=lambda step: step.after is not None):
        removal = by_path.get(step.moved_from or "")
        if removal and removal.path in failed:
            failed[step.path] = f"{removal.path} could not be moved there"
        elif restore(step):
            folders = checkpoints.path_of(step.path).parents[: new_folders.get(step.path, 0)]
            with suppress(OSError):  # A folder that the session created goes only if it is empty.
                for folder in folders:
                    folder.rmdir()
        elif removal and restore(FileChange(path=removal.path, after=removal.before)):
            failed[removal.path] = f"it can't go back to {step.path}"
    return failed


def _why_failed(path: Path, error: OSError | ToolError) -> str:
    if isinstance(error, FileExistsError | NotADirectoryError):
        return "a file is in place of its folder: move that away first"
    if os.path.isdir(path) and not os.path.islink(path):
        return "a folder is in its place: move that away first"
    return getattr(error, "strerror", None) or "it changed just now"


async def _restore_buffers(checkpoints: Checkpoints, steps: list[FileChange]) -> dict[str, str]:
    """Put back the files that have unsaved changes in an editor. Return each failure's reason."""
    failed, session_id = {}, checkpoints.log.state.session_id
    workspace = BufferedWorkspace(checkpoints.editors, session_id, checkpoints.cwd, {})
    for step in steps:
        wanted = await asyncio.to_thread(stored_copy, checkpoints.log, step.after)
        assert wanted and wanted.data is not None and step.before  # noqa: PT018
        try:
            path = checkpoints.path_of(step.path)
            await workspace.write(path, wanted.data, replaces=step.before.digest)
        except (OSError, ToolError):
            failed[step.path] = "its editor did not take the change"
    return failed
