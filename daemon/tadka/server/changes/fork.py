"""Moves a fork into a worktree of its own: the files as they were, and a log that points there.

All that the new worktree holds counts as the fork's work. So from a checkout that the session
shares with the user, it gets only what the session itself changed.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from tadka.kernel.state.state import State
from tadka.kernel.state.timeline import last_seq_of
from tadka.server.changes.checkpoints import Checkpoints, Unsaved
from tadka.server.changes.names import name_of
from tadka.server.changes.own_changes import OwnChanges
from tadka.server.changes.rewind_plan import stored_copy, trails
from tadka.workspace.checkpoints import versions
from tadka.workspace.git.snapshot import snapshot
from tadka.workspace.git.working import WorkingGit, joined
from tadka.workspace.merging.repository import Repository
from tadka.workspace.worktrees.include import copy_new
from tadka.workspace.worktrees.record import moved, worktree_at
from tadka.workspace.worktrees.source import Source, uncommitted_files
from tadka_protocol import events as e
from tadka_protocol.messages import Text
from tadka_protocol.text import name_some

_Knowing = TypeVar("_Knowing", Text, e.ToolFinished)


@dataclass
class ForkPoint:
    """A session's checkout as it was at the event `at`. The methods block, and only read it."""

    checkpoints: Checkpoints
    history: Sequence[e.Event]
    at: int
    top: Path
    unsaved: Unsaved
    _head: str = "HEAD"
    """The ref that was checked out at that point."""
    _left_out: list[str] = field(default_factory=list)
    """The files whose uncommitted changes, or some of them, the fork does not get."""

    def commit(self, source: Source) -> str:
        """Return the commit that was checked out, as far as the log knows."""
        before: dict[str, str] = {}  # What each ref held until it first moved.
        branch = f"refs/heads/{source.branch}" if source.branch else "HEAD"
        for event in self.history[self.at :]:
            if isinstance(event, e.Committed):
                before.setdefault(branch, f"{event.commit}^")
            elif isinstance(event, e.Changed) and event.since > self.at:
                for move in filter(self._is_here, event.git or ()):
                    before.setdefault(move.name, move.before or "")
        head = before.get("HEAD", f"ref: {branch}")
        self._head = head.removeprefix("ref: ") if head.startswith("ref: ") else "HEAD"
        return source.git.commit_at(before.get(self._head) or self._head) or source.commit

    def fill(self, source: WorkingGit, worktree: WorkingGit) -> list[str]:
        """Bring over the work that the session had not committed at that point."""
        commit = worktree.text("rev-parse", "HEAD")
        changed = map(self.checkpoints.path_of, trails(self.history, 0))
        own = {str(each.relative_to(self.top)) for each in changed if self.top in each.parents}
        if worktree_at(self.top):
            differing = "diff-index", "--name-only", "-z", "--ignore-submodules", commit
            own.update(source.fields(*differing))
            own.update(source.fields("ls-files", "-z", "--others", "--exclude-standard"))
            return self._notes(self._copy(own, worktree.folder))
        lost = self._copy(own, worktree.folder)
        git = Repository(worktree.folder, worktree.env, self.checkpoints.home)
        mixed = self._keep_only_own(git, commit) if own else []
        self._left_out = sorted({*mixed, *({*uncommitted_files(source, "all")} - own)})
        return self._notes(lost)

    def _keep_only_own(self, git: Repository, commit: str) -> list[str]:
        """Take the user's changes out of the copied files. Return the files that had some."""
        history = [self._with_paths_in(git.folder, event) for event in self.history]
        own = trails(history, last_seq_of(history[: self.at], e.Committed))
        for name, later in trails(history, self.at).items():  # The commit may have these by now.
            own[name].changes += [
                change.model_copy(update={"before": change.after, "after": change.before})
                for change in reversed(later.changes)
            ]
        tree = OwnChanges(git, self.checkpoints, commit, unsaved=()).tree(own)
        mixed = git.changes(tree, snapshot(git, lambda _: True)[0])
        for name in mixed:
            _remove(git.folder / name)
        with git.spare_index(tree) as index:
            names = joined(name for name, change in mixed.items() if change.old)
            git.run("checkout-index", "--force", "-z", "--stdin", stdin=names, index=index)
        return [*mixed]

    def _with_paths_in(self, copy: Path, event: e.Event) -> e.Event:
        """Return an event whose changes are to the same files in a copy of the checkout."""

        def renamed(name: str | None) -> str | None:
            path = name and moved(self.checkpoints.path_of(name), self.top, copy)
            return name_of(path, self.top, self.top) if path else None

        if not isinstance(event, e.Changed | e.Rewound | e.Reviewed):
            return event
        changes = [
            each.model_copy(
                update={"path": renamed(each.path), "moved_from": renamed(each.moved_from)}
            )
            for each in event.changes
        ]
        return event.model_copy(update={"changes": changes})

    def _copy(self, names: set[str], target: Path) -> list[str]:
        """Copy files, less the session's later changes. Return those that had to keep them."""
        path_of = self.checkpoints.path_of
        earlier = {
            path_of(name): trail.first.before
            for name, trail in trails(self.history, self.at).items()
        }
        for name in names:
            _remove(target / name)
        lost = []
        for name in sorted(names):
            old, new = self.top / name, target / name
            if old in earlier:
                copy = stored_copy(self.checkpoints.log, earlier[old])
                if copy is None:
                    continue
                if copy.data is None:
                    lost.append(name)
            else:
                copy = (
                    versions.copy_with_unsaved(self.unsaved, old) if old in self.unsaved else None
                )
            if copy is None or copy.data is None:
                copy_new(self.top, target, name)
            elif os.path.realpath(new) == str(new) and not os.path.lexists(new):
                versions.restore(new, None, copy)
        return lost

    def events_for(self, worktree: e.Worktree) -> list[e.Event]:
        """Return the log, with the files that the model knows and its branch now the worktree's."""
        return [self._moved(event, worktree) for event in self.history]

    def tell_model(self, state: State, worktree: e.Worktree) -> None:
        if state.messages:
            state.add_notice(
                f"The conversation has moved to a copy of the files, in {worktree.path}. Use that "
                f"in place of {self.top}, which others work in."
            )
            if self._left_out:
                state.add_notice(
                    "The copy lacks the user's uncommitted changes, and any of yours that depend "
                    f"on them, in: {name_some(self._left_out)}."
                )

    def _notes(self, lost: list[str]) -> list[str]:
        notes = [
            "Work was discarded after that point, so the fork may lack some of it. "
            f"The commit {event.commit[:10]} has it."
            for event in self.history[self.at :]
            if isinstance(event, e.Discarded) and event.commit
        ]
        if lost:
            notes.append(f"These are as they are now, for want of a copy: {name_some(lost)}.")
        if self._left_out:
            notes.append(
                "The fork lacks your own uncommitted changes, and any of the session's that depend "
                f"on them, in: {name_some(self._left_out)}. To have them, commit and fork again."
            )
        return notes

    def _moved(self, event: e.Event, worktree: e.Worktree) -> e.Event:
        if isinstance(event, e.ToolFinished):
            return self._knowing(event, worktree)
        if isinstance(event, e.MessageAdded):
            blocks = event.message.content
            blocks = [self._knowing(b, worktree) if isinstance(b, Text) else b for b in blocks]
            message = event.message.model_copy(update={"content": blocks})
            return event.model_copy(update={"message": message})
        if isinstance(event, e.Changed) and event.git:  # Other refs are the original's to undo.
            own = (move for move in event.git if self._is_here(move) and move.name == self._head)
            name = {"name": f"refs/heads/{worktree.branch}"}
            moves = [move.model_copy(update=name) for move in own if move.name != "HEAD"]
            return event.model_copy(update={"git": moves or None})
        return event

    def _knowing(self, shown: _Knowing, worktree: e.Worktree) -> _Knowing:
        def keys_moved(by_path: dict[str, object]) -> dict[str, object]:
            new = Path(worktree.path)
            return {str(moved(Path(path), self.top, new)): of for path, of in by_path.items()}

        fields = {name: getattr(shown, name) for name in ("files", "unseen")}
        return shown.model_copy(update={k: keys_moved(of) for k, of in fields.items() if of})

    def _is_here(self, move: e.GitChange) -> bool:
        return self.checkpoints.path_of(move.checkout) == self.top


def _remove(path: Path) -> None:
    """Remove a file or a link, and the folders that this leaves empty."""
    if os.path.realpath(path.parent) == str(path.parent):
        with suppress(OSError):  # It is not there. The top is never empty, as it has `.git`.
            path.unlink()
            os.removedirs(path.parent)
