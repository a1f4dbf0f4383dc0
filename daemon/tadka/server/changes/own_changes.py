"""Separates a session's changes from the user's, in a folder that they share.

The log has each file's version before and after each of the session's changes. Whatever else
happened to the file, before, between or after those, is someone else's. So the session's changes
are played onto the version in HEAD, by three-way merges, and likewise onto the one in the index.
"""

import os
import stat
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from tadka.server.changes.checkpoints import Checkpoints
from tadka.server.changes.rewind_plan import Trail, stored_copy
from tadka.workspace import files
from tadka.workspace.checkpoints.versions import take, version_of
from tadka.workspace.git.checkout import GitError
from tadka.workspace.git.entries import blob_id
from tadka.workspace.git.left_out import IGNORED
from tadka.workspace.git.snapshot import snapshot
from tadka.workspace.merging import three_way
from tadka.workspace.merging.repository import FILE, LINK, PROGRAM, Change, Entry, Repository
from tadka.workspace.merging.three_way import Inseparable
from tadka.workspace.paths import repository
from tadka_protocol.events import FileChange, FileVersion


@dataclass
class OwnChanges:
    """The entries that HEAD and the index get from a session's changes. Its methods block."""

    git: Repository
    checkpoints: Checkpoints
    head: str | None
    unsaved: Container[Path]
    left_out: dict[str, str] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    """Why each file keeps the whole commit from being made."""
    mixed: list[str] = field(default_factory=list)
    """The committed files that go on holding someone else's changes."""
    _committed: dict[str, Entry | None] = field(default_factory=dict)
    _staged: dict[str, Change] = field(default_factory=dict)

    @cached_property
    def head_tree(self) -> str:
        return self.git.tree_of(self.head)

    def tree(self, trails: Mapping[str, Trail]) -> str:
        """Return HEAD's tree with the changes in these trails, and fill the other fields."""
        git, index, changes = self.git, self._index(), self._own(trails)
        folder_tree, _ = snapshot(git, changes.__contains__)
        uncommitted = git.changes(self.head_tree, folder_tree)
        for name, own in changes.items():
            path, first, last = git.folder / name, own[0].before, own[-1].after
            if path in self.unsaved and last not in (first, version_of(take(path))):
                self.refused[name] = "an editor has unsaved changes to it: save it first"
            elif name in uncommitted:
                try:
                    self._add_file(name, own, uncommitted[name], index.get(name))
                except Inseparable as error:
                    self.refused[name] = str(error)
            elif name not in index and os.path.lexists(path) and last not in (first, None):
                self.left_out[name] = IGNORED
        tree = git.tree_with(self.head_tree, self._committed)
        for name in git.changes(self.head_tree, tree).keys() - self._committed.keys():
            self.refused[name] = "you deleted it, and the session's files have taken its place"
        return tree

    def index_trees(self) -> tuple[str, str]:
        """Return the committed files' entries in the index as two trees: now, and afterwards."""
        old = {name: change.old for name, change in self._staged.items()}
        new = {name: change.new for name, change in self._staged.items()}
        empty = self.git.tree_of(None)
        return self.git.tree_with(empty, old), self.git.tree_with(empty, new)

    def _index(self) -> dict[str, Entry]:
        entries = {}
        for line in self.git.fields("ls-files", "-z", "--stage"):
            mode, blob, stage, name = line.replace("\t", " ", 1).split(" ", 3)
            if stage != "0":
                raise GitError(f"{name} is in conflict. Resolve it, stage it, and try again.")
            entries[name] = Entry(mode, blob)
        return entries

    def _own(self, trails: Mapping[str, Trail]) -> dict[str, list[FileChange]]:
        """Return the changes that are surely the session's, by their paths in the repository."""
        top, found = self.git.folder, dict[str, list[FileChange]]()
        for logged, trail in trails.items():
            path = self.checkpoints.path_of(logged)
            name = str(path.relative_to(top)) if path.is_relative_to(top) else str(path)
            if repository(path.parent) != top or ".git" in Path(name).parts:
                if trail.first.before != trail.expected[0]:
                    self.left_out[name] = "it is not in this repository"
                continue
            for change in trail.changes:
                if change.doubt:
                    self.left_out[name] = change.doubt
                elif self._moves_untracked(change, trails):
                    self.left_out[name] = "it is an untracked file of yours, moved"
                else:
                    found.setdefault(name, []).append(change)
        return found

    def _moves_untracked(self, change: FileChange, trails: Mapping[str, Trail]) -> bool:
        """Whether a change only moves a file that the session did not make, and no commit has."""
        source = trails.get(change.moved_from or "")
        if source is None or source.first.before != change.after:
            return False
        return self.checkpoints.path_of(source.first.path) not in self._committed_paths

    @cached_property
    def _committed_paths(self) -> set[Path]:
        names = self.git.fields("ls-tree", "-r", "-z", "--name-only", self.head_tree)
        return {self.git.folder / name for name in names}

    def _add_file(
        self, name: str, own: list[FileChange], uncommitted: Change, in_index: Entry | None
    ) -> None:
        in_head, now = uncommitted
        on_disk = version_of(take(self.git.folder / name))

        def entry(version: FileVersion | None) -> Entry | None:
            if version == on_disk:
                return now
            return self._entry(name, version, in_head) if version else None

        is_unbroken = all(one.after == other.before for one, other in pairwise(own))
        if is_unbroken and in_index in (in_head, now) and entry(own[0].before) == in_head:
            steps = [Change(in_head, entry(own[-1].after))]  # This is only the quicker way.
        else:
            steps = [Change(entry(each.before), entry(each.after)) for each in own]
        if (result := three_way.replay(self.git, steps, in_head, now)) == in_head:
            return
        self._committed[name] = result
        if result != now:
            self.mixed.append(name)
        # `git add --intent-to-add` stages an empty file, which is nobody's work.
        is_intent = in_index and not in_head and in_index.blob == blob_id(b"", len(in_index.blob))
        if in_index not in (in_head, result) and not is_intent:
            result = three_way.replay(self.git, steps, in_index, now)
        self._staged[name] = Change(in_index, result)

    def _entry(self, name: str, version: FileVersion, in_head: Entry | None) -> Entry:
        """Return the entry that git would have given an earlier version of a file."""
        copy = self.checkpoints.unstored.get(version.digest)
        copy = copy or stored_copy(self.checkpoints.log, version)
        data = copy.data if copy else None
        if data is None and in_head:
            data = self.git.run("cat-file", "--filters", f"--path={name}", in_head.blob).stdout
        if data is None or files.version_of(data) != version.digest:
            return Entry(three_way.UNKNOWN, version.digest)
        mode = PROGRAM if version.mode & stat.S_IXUSR else FILE
        if stat.S_ISLNK(version.mode):
            mode = LINK
        elif not self._has_modes:
            mode = in_head.mode if in_head and in_head.mode != LINK else FILE
        return Entry(mode, three_way.blob_of(self.git, name, data, mode, in_head))

    @cached_property
    def _has_modes(self) -> bool:
        return self.git.is_set("core.fileMode", default=True)
