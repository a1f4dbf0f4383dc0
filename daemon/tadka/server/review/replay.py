"""Plays a file's steps onto its stored versions, with whatever others did between them."""

from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

from tadka.server.changes.checkpoints import Checkpoints
from tadka.server.changes.rewind_plan import stored_copy
from tadka.server.review.rows import rows_of
from tadka.server.review.steps import Step
from tadka.server.review.tracking import TrackedFile
from tadka.workspace.checkpoints.versions import Copy
from tadka_protocol.events import FileVersion

_MANY_STEPS, _MAX_REMEMBERED = 5, 20
"""A session remembers the outcome for this many files that have so many steps or more."""


@dataclass
class _Played:
    """A file as the last of its steps left it."""

    steps: list[Step] = field(default_factory=list)
    tracked: TrackedFile = field(default_factory=TrackedFile)
    last: Copy | None = None
    new_folders: int = 0

    def copy(self) -> "_Played":
        return replace(self, tracked=replace(self.tracked))

    def edit_by_user(self, copy: Copy | None) -> None:
        if copy != self.last:
            self.tracked.edit_by_user(rows_of(copy))


_remembered: WeakKeyDictionary[Checkpoints, tuple[_Played, ...]] = WeakKeyDictionary()


def replay(
    checkpoints: Checkpoints, steps: list[Step], now: Copy | None, is_denied: bool
) -> tuple[TrackedFile, int]:
    """Return the hunks in a file that now holds `now`, and how many folders were made for it."""
    may_remember = len(steps) >= _MANY_STEPS and not is_denied
    known = _remembered.get(checkpoints, ()) if may_remember else ()
    earlier = next((each for each in known if each.steps == steps[: len(each.steps)]), None)
    played = earlier.copy() if earlier else _Played()

    def load(version: FileVersion | None) -> Copy | None:
        nonlocal may_remember
        if version is None:
            return None
        if is_denied:
            return Copy(version.mode, version.digest, None)
        for copy in (now, played.last, checkpoints.unstored.get(version.digest)):
            if copy and copy.digest == version.digest:
                return Copy(version.mode, copy.digest, copy.data)
        stored = stored_copy(checkpoints.log, version)
        may_remember &= bool(stored and stored.data is not None)
        return stored

    for step in steps[len(played.steps) :]:
        if (change := step.change) is None:
            played.tracked.keep(step.hunks)
            continue
        played.edit_by_user(load(change.before))
        played.last = load(change.after)
        if step.kind == "revert":
            played.tracked.revert(step.hunks)
            played.tracked.edit_by_user(rows_of(played.last))  # A line may have got an ending.
            if step.is_final:  # If those lines go again, it is the user who has removed them.
                played.tracked.keep(step.hunks & {h.id for h in played.tracked.hunks if not h.new})
        else:
            played.tracked.edit_by_session(rows_of(played.last), change, step.seq)
        if change.before is None:
            played.new_folders = change.new_folders or 0
    played.steps = steps
    if may_remember:
        others = [each for each in known if each is not earlier]
        _remembered[checkpoints] = (played.copy(), *others[: _MAX_REMEMBERED - 1])
    played.edit_by_user(now)
    return played.tracked, played.new_folders
