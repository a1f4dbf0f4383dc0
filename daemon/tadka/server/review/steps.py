"""Reads from the log what happened to each file, as far as a review needs to know."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

from tadka.kernel.state.timeline import last_seq_of
from tadka_protocol import events as e

_MAX_SOURCES = 20


@dataclass(frozen=True)
class Step:
    """One thing that happened to a file."""

    kind: Literal["edit", "keep", "revert", "rewind"]
    seq: int
    change: e.FileChange | None = None
    """What it did to the file. A keep does nothing."""
    hunks: frozenset[str] = frozenset()
    """The ids that were kept or reverted."""
    is_done: bool = False
    """Whether a keep left nothing of the file to review, so that earlier steps no longer matter."""
    is_final: bool = False
    """Whether a prompt has come since a revert, so that nobody will undo it any more."""
    back_to: int = 0
    """The event that a rewind went back to."""


@dataclass
class Steps:
    """The steps since the session's work was last committed, merged or discarded."""

    by_path: dict[str, list[Step]] = field(default_factory=dict)
    """The steps that still matter, for each file that the session changed."""
    sources: dict[str, list[str]] = field(default_factory=dict)
    """The names that each new file may have had before, the latest first."""

    @classmethod
    def of(cls, history: Sequence[e.Event]) -> "Steps":
        steps, every = cls(), defaultdict[str, list[Step]](list)
        events = history[last_seq_of(history, e.Committed, e.Merged, e.Discarded) :]
        undone = {event.undoes for event in events if isinstance(event, e.Reviewed)}
        prompted_at = last_seq_of(history, e.RunStarted)
        for event in events:
            if isinstance(event, e.Changed):
                steps._note_moves(event.changes)
                for change, step in zip(event.changes, _steps_of(event, history), strict=True):
                    is_final = step.kind == "revert" and step.seq < prompted_at
                    every[change.path].append(replace(step, is_final=True) if is_final else step)
            elif isinstance(event, e.Reviewed) and event.action == "keep":
                for file in event.files if event.seq not in undone else ():
                    ids, is_done = frozenset(file.hunks), bool(file.is_done)
                    every[file.path].append(Step("keep", event.seq or 0, None, ids, is_done))
        steps.by_path = {path: _standing(each) for path, each in every.items()}
        return steps

    def shared(self) -> Iterator[str]:
        """Yield the files that someone else changed between two of the session's changes."""
        for path, steps in self.by_path.items():
            changes = (step.change for step in steps if step.change)
            if len(steps) > 1 and any(a.after != b.before for a, b in pairwise(changes)):
                yield path

    def _note_moves(self, changes: list[e.FileChange]) -> None:
        """Note what each new file may be a move of. For a patch, that is whatever it deleted."""
        deleted = [each.path for each in changes if not each.after and not each.inferred]
        for change in changes:
            if change.after and not change.before:
                names = [change.moved_from] if change.moved_from else deleted[:_MAX_SOURCES]
                earlier = (each for name in names for each in self.sources.get(name, ()))
                self.sources[change.path] = [*names, *earlier][:_MAX_SOURCES]


def to_undo(history: Sequence[e.Event]) -> tuple[e.Reviewed, list[e.FileChange]] | None:
    """Find the latest keep or revert that can be taken back, and what it did to files."""
    ends = e.RunStarted, e.Rewound, e.Committed, e.Merged, e.Discarded
    undone: set[int | None] = set()
    written: dict[int | None, list[e.FileChange]] = {}
    for event in reversed(history):
        if isinstance(event, ends):
            break
        if isinstance(event, e.Changed) and event.by_review:
            written[event.since] = event.changes
        if not isinstance(event, e.Reviewed) or event.seq in undone:
            continue
        changes = written.get(event.seq, event.changes)  # After a crash, only the plan is known.
        if event.changes and not changes:  # None of its writes succeeded.
            continue
        if event.action != "undo":
            return event, changes
        undone.add(event.undoes)
    return None


def _steps_of(event: e.Changed, history: Sequence[e.Event]) -> list[Step]:
    """Return a step for each of an event's changes, according to what caused them."""
    cause = history[event.since - 1] if 0 < event.since <= len(history) else None
    if isinstance(cause, e.Rewound):
        return [Step("rewind", event.since, change, back_to=cause.at) for change in event.changes]
    if event.by_review and isinstance(cause, e.Reviewed) and cause.action == "revert":
        hunks = {file.path: frozenset(file.hunks) for file in cause.files}
        return [Step("revert", event.since, change, hunks[change.path]) for change in event.changes]
    return [Step("edit", event.since, change) for change in event.changes]


def _standing(steps: list[Step]) -> list[Step]:
    """Leave out the steps that a rewind took back, and those before the file was last done with.

    This walks backwards, and at a rewind skips to its target. So after the edits 3 and 5 and a
    rewind to 4, only 3 stands. A later redo skips that rewind in turn, and 5 stands again.
    """
    standing: list[Step] = []
    until = max(step.seq for step in steps)
    for step in reversed(steps):
        if step.seq > until:
            if step.kind == "keep":  # What the user has kept stays kept.
                standing.append(replace(step, is_done=False))
        elif step.kind == "rewind":
            until = step.back_to
        elif step.is_done:
            break
        else:
            standing.append(step)
    return standing[::-1]
