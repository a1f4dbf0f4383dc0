"""Plans and makes the writes that take hunks out of files."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tadka.kernel.errors import ReadOnly
from tadka.kernel.session import Env
from tadka.server.changes import restore
from tadka.server.changes.rewind_plan import room_for_redo
from tadka.server.review.rows import copy_from
from tadka.server.review.tracking import Hunk
from tadka.server.review.waiting import Chosen, Review, WaitingFile
from tadka.workspace.checkpoints.versions import Copy, version_of
from tadka_protocol.events import Changed, FileChange, Reviewed


class _Refused(Exception):
    """A file must be left alone. The message says why."""


@dataclass
class Writes:
    """The files to write, and why others are left alone. `add` blocks, and writes nothing."""

    review: Review
    chosen: list[Chosen] = field(default_factory=list)
    """The hunks that will be taken out, or after `carry_out`, those that were."""
    reasons: dict[str, str] = field(default_factory=dict)
    _steps: list[FileChange] = field(default_factory=list)
    _copies: list[Copy | None] = field(default_factory=list)
    """What the files hold now, which an undo needs, and what they are to hold."""
    _new_folders: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._room = room_for_redo(self.review.checkpoints)

    def add(self, file: WaitingFile, hunks: list[Hunk]) -> None:
        """Plan to take out those of these hunks that are no conflict."""
        clean = []
        for hunk in hunks:
            if reason := file.conflict(hunk):
                self.reasons[file.name] = reason
            else:
                clean.append(hunk)
        if not clean:
            return
        try:
            writes = [(file, self._without(file, clean))]
            if file.source:
                writes.append((file.source, self._without(file.source, file.source.hunks)))
        except _Refused as refused:
            self.reasons[file.name] = str(refused)
            return
        self.chosen.append(Chosen(file, clean))
        for each, wanted in writes:
            step = FileChange(path=each.name, before=version_of(each.now), after=version_of(wanted))
            step.moved_from = file.name if each is file.source else None
            if wanted:
                step.new_folders = sum(not above.is_dir() for above in each.path.parents) or None
            else:
                self._new_folders[each.name] = each.new_folders
            self._steps.append(step)
            self._copies += [each.now, wanted]

    async def carry_out(
        self, event: Reviewed, env: Env, notice_of: Callable[[list[Chosen]], str]
    ) -> None:
        """Log the step, write the files, and log what was written.

        Args:
            notice_of: Words what the model is told of the hunks that are taken out.
        """
        event.changes, event.notice = self._steps, await asyncio.to_thread(notice_of, self.chosen)
        checkpoints = self.review.checkpoints
        if not await asyncio.to_thread(checkpoints.cwd.is_dir):
            raise ReadOnly(f"The session's folder {checkpoints.cwd} is gone. Put it back first.")
        await checkpoints.store_copies(self._copies, of_edits=True)
        await checkpoints.folder.before_write(env)
        try:
            checkpoints.log.record(event)
            failed = await restore.put_back(
                checkpoints, self._steps, self._new_folders, self.review.unsaved
            )
            done = [step for step in self._steps if step.path not in failed]
            changed = Changed(since=event.seq or 0, changes=done, by_review=True)
            if failed:
                self.reasons |= failed
                self.chosen = [each for each in self.chosen if each.file.name not in failed]
                changed.notice = notice_of(self.chosen) if self.chosen else ""
            checkpoints.log.record(changed)
        finally:
            await checkpoints.folder.after_write([checkpoints.path_of(s.path) for s in self._steps])

    def _without(self, file: WaitingFile, hunks: list[Hunk]) -> Copy | None:
        """Return what a file is to hold once these hunks are out of it."""
        try:
            wanted = copy_from(file.tracked.without(hunks), self.review.content_of)
        except ValueError as error:
            raise _Refused(str(error)) from None
        if Path(os.path.realpath(file.path.parent)) != file.path.parent:
            raise _Refused("its folder has become a link")
        is_text_alone = wanted and file.now and wanted.mode == file.now.mode
        if file.path in self.review.unsaved and not is_text_alone:
            raise _Refused("an editor has unsaved changes to it: save or close it first")
        if file.now and file.now.data is None:
            raise _Refused("what it holds now can't be stored for an undo")
        size = len(file.now.data or b"") if file.now else 0
        if size > self._room:
            raise _Refused("there is no room to keep what it holds now")
        self._room -= size
        return wanted
