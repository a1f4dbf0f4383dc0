"""Finds the user's uncommitted work that a move of their checkout would overwrite."""

import os
from collections.abc import Container, Iterator, Mapping
from pathlib import Path, PurePosixPath

from tadka.workspace.git.entries import holds
from tadka.workspace.git.snapshot import SUBMODULE
from tadka.workspace.merging.last_step import Stamps, stamp
from tadka.workspace.merging.repository import Change, Repository

IGNORED = "an ignored file of yours is in its place"
UNSAVED = "an editor has unsaved changes to it"
READ_ONLY = "its folder can't be written"
_UNCOMMITTED = "you have uncommitted changes to it"
_UNTRACKED = "an untracked file of yours is in its place"


class Obstacles:
    """What stands in the way of some changes to a checkout that is at the commit `head`."""

    def __init__(
        self, git: Repository, head: str, changes: Mapping[str, Change], unsaved: Container[Path]
    ) -> None:
        self._git, self._changes = git, changes
        # The stamps come first, so that a file that is saved during the look is noticed later.
        self._stamps = {path: stamp(git.folder / path) for path in changes}
        self._going = {p.casefold(): self._stamps[p] for p in changes if changes[p].new is None}
        listed = git.fields("ls-files", "-z", "-v")
        self._overlooked = {line[2:]: line[0] for line in listed if line[0] in "hSs"}
        """The files that git was told not to look at. `S` or `s` marks one that may be absent."""
        staged = {*git.fields("diff-index", "--cached", "--name-only", "-z", head, "--")}
        staged_folders = {folder for path in staged for folder in _folders_above(path)}
        modified = {*git.fields("ls-files", "-z", "--modified")}
        self.reasons: dict[str, str] = {}
        """Why each path is in the way."""
        untracked = {}
        for path, change in changes.items():
            is_staged = staged & {path, *_folders_above(path)} or path in staged_folders
            if git.folder / path in unsaved:
                self.reasons[path] = UNSAVED
            elif is_staged or self._is_edited(path, modified):
                self.reasons[path] = _UNCOMMITTED
            elif change.new and (other := next(self.untracked_at(path), None)):
                untracked[path] = other
            elif not _can_write(git.folder / path):
                self.reasons[path] = READ_ONLY
        ignored = git.ignored(untracked.values()) if untracked else set()
        for path, other in untracked.items():
            self.reasons[path] = IGNORED if other in ignored else _UNTRACKED

    def files_to_move(self) -> tuple[Stamps, Stamps]:
        """Return the files to remove and those to write. A sparse checkout stays sparse."""
        removed, written = {}, {}
        for path, known in self._stamps.items():
            if self._changes[path].new is None:
                removed[path] = known
            elif known or self._overlooked.get(path) not in ("S", "s"):
                written[path] = [] if self._is_renamed_in_case(path) else known
        return removed, written

    def _is_edited(self, path: str, modified: set[str]) -> bool:
        old = self._changes[path].old
        if old is None or old.mode == SUBMODULE:  # A submodule's own files are never touched.
            return False
        if path in self._overlooked and self._stamps[path]:
            return not holds(self._git.folder / path, " ".join(old))
        return path in modified

    def untracked_at(self, path: str) -> Iterator[str]:
        """Yield the files that are at a path, above it or under it, and that would not go."""
        top, (old, new) = self._git.folder, self._changes[path]
        if (old and old.mode != SUBMODULE) or self._is_renamed_in_case(path):
            return
        found = [each for each in (*_folders_above(path), path) if stamp(top / each)]
        if not found and new and new.mode != SUBMODULE:
            for place, folders, files in os.walk(top / path):
                links = [name for name in folders if os.path.islink(f"{place}/{name}")]
                found += [os.path.relpath(f"{place}/{name}", top) for name in (*files, *links)]
        yield from (each for each in found if each not in self._changes or each == path)

    def _is_renamed_in_case(self, path: str) -> bool:
        """Whether a new file is there already, as one that goes, since the disk ignores case."""
        known = self._stamps[path]
        if self._changes[path].old or not known:
            return False
        return self._going.get(path.casefold()) == known


def _folders_above(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]


def _can_write(path: Path) -> bool:
    return os.access(next(folder for folder in path.parents if folder.is_dir()), os.W_OK)
