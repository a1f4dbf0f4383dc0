"""Working out what a patch leaves of each file, without writing any."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.tool import ToolContext
from tadka.kernel.seams.workspace import Contents
from tadka.kernel.state.seen import Lines
from tadka.policy.folders import PROTECTED_NAMES
from tadka.tools import file_change
from tadka.tools.diff import DIFF_LIMIT, titled_diff
from tadka.tools.patch.hunks import apply_hunks
from tadka.tools.patch.parse import Section
from tadka.tools.results import display_path
from tadka.tools.suggestions import missing_path_error
from tadka.tools.text import why_not_text
from tadka.tools.unseen import unseen_after, unseen_lines
from tadka.workspace.paths import as_typed, resolve_exactly

_LEAST_SHOWN = 10_000
"""How much of a file's diff is shown even when the files before it have used up the limit."""


@dataclass(eq=False)
class PlannedFile:
    """A file before and after a patch. `None` means that it is absent."""

    path: Path
    name: str
    before: Contents | None
    after: bytes | None
    unseen: Lines = field(default_factory=list)
    """The lines of `after` that the model has not seen."""
    moved_from: "PlannedFile | None" = None
    notes: list[str] = field(default_factory=list)

    @property
    def is_changed(self) -> bool:
        return self.after != (self.before.data if self.before else None)

    @property
    def summary(self) -> str:
        if self.moved_from:
            source = self.moved_from
            is_edited = source.before and source.before.data != self.after
            return f"{'Edited and moved' if is_edited else 'Moved'} {source.name} to {self.name}"
        verb = "Deleted" if self.after is None else "Edited" if self.before else "Created"
        return f"{verb} {self.name}"


def patched(name: str, data: bytes | None, section: Section) -> tuple[bytes | None, list[str]]:
    """Return what a section leaves of a file, and notes for the model."""
    if section.verb == "Add":
        return file_change.whole_file(name, data, section.content), []
    if section.verb == "Delete" or data is None:
        return None, []
    return apply_hunks(name, data, section.hunks) if section.hunks else (data, [])


class Plan:
    """The files that a patch names. Each section sees them as the sections before it left them."""

    def __init__(self, context: ToolContext, paths: Mapping[str, Path], is_preview: bool) -> None:
        """`paths` has what the gate judged for each path in the patch."""
        self._context, self._paths, self._is_preview = context, paths, is_preview
        self._files: dict[Path, PlannedFile] = {}

    async def add(self, sections: Sequence[Section]) -> None:
        for section in sections:
            await (self._create(section) if section.verb == "Add" else self._change(section))

    @property
    def files(self) -> list[PlannedFile]:
        return [*self._files.values()]

    @property
    def listed(self) -> list[PlannedFile]:
        """The files to tell of. One that has only moved away is told of under its new name."""
        sources = {*map(self._renamed_from, self.files)}
        changed = (file for file in self.files if file.is_changed)
        return [file for file in changed if file.after is not None or file not in sources]

    def diff(self) -> str:
        """Return the diffs of all the files. This blocks."""
        parts, room = [], DIFF_LIMIT
        for file in self.listed:
            old = self._renamed_from(file) or file
            before = old.before.data if old.before else None
            is_text = not any(why_not_text(data or b"") for data in (before, file.after))
            limit = max(room, _LEAST_SHOWN) if is_text else 0
            parts.append(titled_diff(old.name, file.name, before, file.after, limit))
            room -= len(parts[-1])
        return "".join(parts)

    def _renamed_from(self, file: PlannedFile) -> PlannedFile | None:
        """Return where a file came from, if its move can be shown as only a new name.

        What arrives in a protected place, or outside the folder, is shown whole for approval.
        """
        cwd = self._context.workspace.cwd
        if file.before or not file.path.is_relative_to(cwd):
            return None
        names = file.path.relative_to(cwd).parts
        return None if any(name.lower() in PROTECTED_NAMES for name in names) else file.moved_from

    async def _create(self, section: Section) -> None:
        file = await self._open(section.path, may_be_new=True)
        old = file.before.data if file.before and not why_not_text(file.before.data) else None
        # To delete a text and add it again is to replace it. One that has moved away is not lost.
        is_lost = old is not None and not any(each.moved_from is file for each in self.files)
        if file.before and (file.after is not None or is_lost):
            ways = "Add File", "Update File"
            await file_change.check_replaceable(
                self._context, file.path, file.name, file.before, section.content, ways
            )
        file.after, _ = await asyncio.to_thread(patched, file.name, old, section)
        file.unseen = []

    async def _change(self, section: Section) -> None:
        file = await self._open(section.path, may_be_new=False)
        if (old := file.after) is None:
            if file.before:
                raise ToolError(f"{file.name} is deleted or moved earlier in this patch.")
            raise await missing_path_error(file.path, self._context.workspace)
        if section.hunks and (reason := why_not_text(old)):
            raise ToolError(f"{file.name} {reason}.")
        file.after, notes = await asyncio.to_thread(patched, file.name, old, section)
        file.notes += notes
        if file.after is None:
            self._check_removable(file, section.path)
            file.moved_from = None
            return
        if file.unseen and section.hunks:
            unseen = asyncio.to_thread(unseen_after, file.name, old, file.after, file.unseen)
            file.unseen = await unseen
        if not (destination := section.move_to):
            return
        workspace = self._context.workspace
        if self._paths[destination] != file.path:
            self._check_removable(file, section.path)
            await self._move(file, destination)
        elif resolve_exactly(destination, workspace) != resolve_exactly(section.path, workspace):
            raise ToolError(f"{file.name} and its new name look the same. Use mv in bash.")

    async def _move(self, file: PlannedFile, destination: str) -> None:
        target = await self._open(destination, may_be_new=True)
        if target.after is not None:
            raise ToolError(
                f"Can't move {file.name} to {target.name}, which exists. To replace it, delete it "
                "earlier in the patch."
            )
        source = file.moved_from or file
        target.after, target.unseen, target.notes = file.after, file.unseen, file.notes
        target.moved_from = source if source.before and source is not target else None
        file.after, file.moved_from, file.notes = None, None, []

    async def _open(self, written: str, *, may_be_new: bool) -> PlannedFile:
        context, path = self._context, self._paths[written]
        if path not in self._files:
            name, before = display_path(path, context.workspace), None
            if not may_be_new:
                await file_change.check_readable(context, path, name)
            hides_it = self._is_preview and file_change.must_look_absent(context, path)
            if not (may_be_new and hides_it):
                before = await file_change.read_unchanged(context, path, name)
            self._files[path] = file = PlannedFile(path, name, before, None)
            if before:
                file_change.check_size(name, before)
                file.after, file.unseen = before.data, unseen_lines(context, path, before)
        return self._files[path]

    def _check_removable(self, file: PlannedFile, written: str) -> None:
        # The gate has judged the file that a link leads to, but it is the link that should go.
        given = Path(written)
        folder = self._context.workspace.resolve(given.parent)
        if (folder, as_typed(given.name)) != (file.path.parent, as_typed(file.path.name)):
            raise ToolError(f"{written} is a link. Use bash to delete or move it.")
        if file.before and file.before.is_unsaved:
            raise ToolError(
                f"{file.name} has unsaved changes in the user's editor, so it can't be deleted or "
                "moved. Ask the user to save it."
            )
