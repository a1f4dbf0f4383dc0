"""Works out what waits for review, from the log and from the files as they are now."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tadka.kernel.session import Env
from tadka.server.changes.checkpoints import Checkpoints, Unsaved
from tadka.server.changes.rewind_plan import stored_copy
from tadka.server.review.rows import END, bare, content_in, rows_of
from tadka.server.review.steps import Step, Steps
from tadka.server.review.tracking import Hunk, TrackedFile
from tadka.workspace.checkpoints.denied import WHY_DENIED, DeniedFiles
from tadka.workspace.checkpoints.versions import Copy, copy_with_unsaved
from tadka_protocol import events as e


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

    @cached_property
    def hunks(self) -> list[Hunk]:
        return self.tracked.waiting()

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
        return self.tracked.conflict(hunk)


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
    denied: DeniedFiles
    home: str | None
    """What `~` stands for in a path."""

    @classmethod
    async def of(cls, checkpoints: Checkpoints, env: Env) -> "Review":
        unsaved = await checkpoints.editors.unsaved_files(Path("/"))
        history = [*checkpoints.log.state.history]
        return cls(checkpoints, history, unsaved, checkpoints.denied(env), env.get("HOME"))

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.history)

    def files(self, is_wanted: Callable[[str], bool] = lambda _: True) -> list[WaitingFile]:
        """Return the wanted files that have hunks, by name. Either name finds a moved file."""
        by_path, sources = self.steps.by_path, self.steps.sources
        names = {name for name in by_path if is_wanted(name)}
        wanted = {*names}
        for name, earlier in sources.items():
            if not names.isdisjoint([name, *earlier]):
                wanted.update(each for each in [name, *earlier] if each in by_path)
        every = (self.follow(name, by_path[name]) for name in sorted(wanted))
        found = {file.name: file for file in every if file.hunks}
        for file in [each for each in found.values() if each.is_new]:
            earlier_files = (found[name] for name in sources.get(file.name, ()) if name in found)
            if source := next(filter(file.is_move_of, earlier_files), None):
                file.source = found.pop(source.name)
        return [
            file
            for file in found.values()
            if file.name in names or (file.source and file.source.name in names)
        ]

    def follow(self, name: str, steps: Iterable[Step]) -> WaitingFile:
        """Play a file's steps, with whatever others did between them and since."""
        path = self.checkpoints.path_of(name)
        now, is_denied = copy_with_unsaved(self.unsaved, path), path in self.denied
        if now and is_denied:
            now = replace(now, data=None)
        file = WaitingFile(name, path, now, tracked := TrackedFile())
        last: Copy | None = None

        def load(version: e.FileVersion | None) -> Copy | None:
            if version is None:
                return None
            if is_denied:
                return Copy(version.mode, version.digest, None)
            at_hand = now, last, self.checkpoints.unstored.get(version.digest)
            for copy in at_hand:
                if copy and copy.digest == version.digest:
                    return Copy(version.mode, copy.digest, copy.data)
            return stored_copy(self.checkpoints.log, version)

        def edit_by_user(copy: Copy | None) -> None:
            if copy != last:
                tracked.edit_by_user(rows_of(copy))

        for step in steps:
            if (change := step.change) is None:
                tracked.keep(step.hunks)
                continue
            edit_by_user(load(change.before))
            last = load(change.after)
            if step.hunks:
                tracked.revert(step.hunks)
                tracked.edit_by_user(rows_of(last))  # A line may have got an ending.
            else:
                tracked.edit_by_session(rows_of(last), change, step.seq)
            if change.before is None:
                file.new_folders = change.new_folders or 0
        edit_by_user(now)
        if is_denied:
            tracked.hunks = [replace(hunk, doubt=WHY_DENIED) for hunk in tracked.hunks]
        return file

    def content_of(self, digest: str) -> bytes | None:
        copy = stored_copy(self.checkpoints.log, e.FileVersion(digest=digest, mode=0))
        return copy.data if copy else None

    def name_of(self, given: str) -> str:
        """Return the log's name for a path from a client, which may be that name already."""
        if given in self.steps.by_path:
            return given
        path = self.checkpoints.cwd / given
        itself = self.checkpoints.name_of(path.parent.resolve() / path.name)
        return itself if itself in self.steps.by_path else self.checkpoints.name_of(path.resolve())
