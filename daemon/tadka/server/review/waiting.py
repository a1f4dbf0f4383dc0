"""Works out what waits for review, from the log and from the files as they are now."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from tadka.kernel.errors import ToolError, UsageError
from tadka.kernel.session import Env
from tadka.server.changes.checkpoints import Checkpoints, Unsaved
from tadka.server.changes.rewind_plan import stored_copy
from tadka.server.review.replay import replay
from tadka.server.review.rows import END, bare, content_in
from tadka.server.review.steps import Step, Steps
from tadka.server.review.tracking import Hunk, TrackedFile
from tadka.workspace.checkpoints.denied import WHY_DENIED, DeniedFiles
from tadka.workspace.checkpoints.versions import Copy, copy_with_unsaved
from tadka.workspace.paths import resolve
from tadka_protocol import events as e

_STALE_BUFFER = "an editor has unsaved text from before this change: reload the file first"


@dataclass
class WaitingFile:
    """A file as it is now, with the session's hunks that wait in it."""

    name: str
    path: Path
    now: Copy | None
    tracked: TrackedFile
    new_folders: int = 0
    """How many of the folders above it the session made for it."""
    source: "WaitingFile | None" = None
    """The file that it was moved from. The two are kept or reverted together."""
    on_disk_only: list[Hunk] = field(default_factory=list)
    """The hunks that an editor's unsaved text lacks, because it is older than they are."""

    @cached_property
    def hunks(self) -> list[Hunk]:
        return sorted([*self.tracked.waiting(), *self.on_disk_only], key=lambda h: (h.start, h.end))

    @property
    def is_new(self) -> bool:
        return any(END in hunk.new[-1:] for hunk in self.hunks)

    @property
    def is_deleted(self) -> bool:
        return any(END in hunk.old[-1:] for hunk in self.hunks)

    def is_move_of(self, other: "WaitingFile") -> bool:
        """Return whether this new file has at least half of its content from a deleted one."""
        if not other.is_deleted:
            return False
        old, new = (content_in(rows) for rows in (other.hunks[0].old, self.hunks[0].new))
        shared = Counter(bare(old)) & Counter(bare(new))
        return 2 * shared.total() >= max(len(old), len(new))

    def conflict(self, hunk: Hunk) -> str | None:
        """Return why a hunk can't be reverted, or None if it can."""
        if self.source and (reason := self.source.conflict(self.source.hunks[0])):
            return f"it can't go back to {self.source.name}: {reason}"
        return _STALE_BUFFER if hunk in self.on_disk_only else self.tracked.conflict(hunk)


class Chosen(NamedTuple):
    """Some of a file's hunks."""

    file: WaitingFile
    hunks: list[Hunk]


@dataclass
class Review:
    """A session's review at one moment. Its methods block, and write nothing."""

    checkpoints: Checkpoints
    history: list[e.Event]
    unsaved: Unsaved
    stale: set[Path]
    """The unsaved files that have changed on disk too."""
    denied: DeniedFiles
    home: str | None
    """What `~` stands for in a path."""

    @classmethod
    async def of(cls, checkpoints: Checkpoints, env: Env) -> "Review":
        unsaved = await checkpoints.editors.unsaved_files(Path("/"))
        history = [*checkpoints.log.state.history]
        buffers = (each for path in unsaved for each in checkpoints.editors.buffers_of(path))
        stale = {each.path for each in buffers if each.was_changed and each.has_diverged}
        return cls(checkpoints, history, unsaved, stale, checkpoints.denied(env), env.get("HOME"))

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.history)

    def files(self, is_wanted: Callable[[str], bool] = lambda _: True) -> Iterator[WaitingFile]:
        """Yield the wanted files that have hunks, by name. Either name finds a moved file."""
        by_path = self.steps.by_path
        names = {name for name in by_path if by_path[name] and is_wanted(name)}
        moved = self._moved(names)
        sources = {file.source.name for file in moved.values() if file.source}
        for name in sorted((names | moved.keys()) - sources):
            if (file := moved.get(name) or self._waiting(name)).hunks:
                yield file

    def file(self, name: str) -> WaitingFile:
        """Return one file, even if nothing waits in it."""
        return next(self.files(lambda each: each == name), None) or self.follow(name, [])

    def _moved(self, names: set[str]) -> dict[str, WaitingFile]:
        """Return the moved files that have or had one of these names, by their new names."""
        moved: dict[str, WaitingFile] = {}
        waiting, taken = cache(self._waiting), set[str]()
        for name, earlier in self.steps.sources.items():
            if not earlier or names.isdisjoint([name, *earlier]) or not waiting(name).is_new:
                continue
            file, others = waiting(name), (waiting(each) for each in earlier if each not in taken)
            if source := next(filter(file.is_move_of, others), None):
                taken.add(source.name)
                file.source = source
                file.tracked.displaced -= {*bare(source.hunks[0].old)}
                moved |= {name: file} if names & {name, source.name} else {}
        return moved

    def _waiting(self, name: str) -> WaitingFile:
        file = self.follow(name, self.steps.by_path.get(name, []))
        file.tracked.displaced = self._displaced
        return file

    @cached_property
    def _displaced(self) -> frozenset[bytes]:
        """The user's rows that the session has taken out of any file's hunks."""
        files = (self.follow(name, self.steps.by_path[name]) for name in self.steps.shared())
        return frozenset().union(*(file.tracked.displaced for file in files))

    def follow(self, name: str, steps: list[Step]) -> WaitingFile:
        """Return a file as it is now, with the hunks that these steps have left in it."""
        path = self.checkpoints.path_of(name)
        now, is_denied = copy_with_unsaved(self.unsaved, path), path in self.denied
        if now and stat.S_ISDIR(now.mode):
            now = None
        if now and is_denied:
            now = replace(now, data=None)
        tracked, new_folders = replay(self.checkpoints, steps, now, is_denied)
        if is_denied:
            tracked.hunks = [replace(hunk, doubt=WHY_DENIED) for hunk in tracked.hunks]
        file = WaitingFile(name, path, now, tracked, new_folders)
        if path in self.stale:
            lacking = (hunk for hunk in tracked.hunks if tracked.present(hunk) == hunk.old)
            file.on_disk_only = [hunk for hunk in lacking if not hunk.is_reverted]
        return file

    def content_of(self, digest: str) -> bytes | None:
        copy = stored_copy(self.checkpoints.log, e.FileVersion(digest=digest, mode=0))
        return copy.data if copy else None

    def name_of(self, given: str) -> str:
        """Return the log's name for a path from a client, which may be that name already."""
        if given in self.steps.by_path:
            return given
        try:
            folder, last = os.path.split(given)
            # A link that was itself changed comes before the file that it leads to.
            itself = resolve(folder, self.checkpoints.cwd, self.home) / last
            if (name := self.checkpoints.name_of(itself)) in self.steps.by_path:
                return name
            return self.checkpoints.name_of(resolve(given, self.checkpoints.cwd, self.home))
        except ToolError as error:
            raise UsageError(str(error)) from None
