"""Moves a fork into a worktree of its own: the files as they were, and a log that points there."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tadka.kernel.state.state import State
from tadka.server.changes.checkpoints import Checkpoints, Unsaved
from tadka.server.changes.rewind_plan import stored_copy, trails
from tadka.workspace.checkpoints import versions
from tadka.workspace.git.working import WorkingGit
from tadka.workspace.worktrees.claim import tip_of
from tadka.workspace.worktrees.include import copy_new
from tadka.workspace.worktrees.record import moved
from tadka.workspace.worktrees.source import Source, name_some
from tadka_protocol import events as e
from tadka_protocol.messages import Text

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
        return tip_of(source.git, before.get(self._head) or self._head) or source.commit

    def fill(self, source: WorkingGit, worktree: WorkingGit) -> list[str]:
        """Bring over what the checkout holds beyond that commit, less the later changes."""
        path_of, target = self.checkpoints.path_of, worktree.folder
        commit = worktree.text("rev-parse", "HEAD")
        names = {*source.fields("diff-index", "--name-only", "-z", "--ignore-submodules", commit)}
        names.update(source.fields("ls-files", "-z", "--others", "--exclude-standard"))
        own = {path_of(name) for name in trails(self.history, 0)}
        names.update(str(each.relative_to(self.top)) for each in own if self.top in each.parents)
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
        return self._notes(lost)

    def events_for(self, worktree: e.Worktree) -> list[e.Event]:
        """Return the log, with the files that the model knows and its branch now the worktree's."""
        return [self._moved(event, worktree) for event in self.history]

    def tell_model(self, state: State, worktree: e.Worktree) -> None:
        if state.messages:
            state.add_notice(
                f"The conversation has moved to a copy of the files, in {worktree.path}. Use that "
                f"in place of {self.top}, which others work in."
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
