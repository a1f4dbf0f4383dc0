"""Works out which files a rewind may put back. In any doubt, a file is left alone."""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tadka.kernel.errors import NotFound
from tadka.kernel.log import Log
from tadka.kernel.session import Env
from tadka.kernel.state import artifact, timeline
from tadka.kernel.state.fold import UNKNOWN_OUTCOME
from tadka.server.changes import git_rewind
from tadka.server.changes.checkpoints import Checkpoints, Unsaved
from tadka.workspace.checkpoints.denied import WHY_DENIED, DeniedFiles
from tadka.workspace.checkpoints.versions import Copy, copy_with_unsaved, version_of
from tadka_protocol import events
from tadka_protocol.methods import RewindParams, RewindResult
from tadka_protocol.text import name_some, one_line

_ChangeEvent = events.Changed | events.Rewound | events.Reviewed


@dataclass
class Trail:
    """What the session did to one path."""

    first: events.FileChange
    expected: list[events.FileVersion | None] = field(default_factory=list)
    """The versions that the session may have left there. Any other is someone else's work."""
    changes: list[events.FileChange] = field(default_factory=list)
    """Every change in order, even those before `first`, which cancelled out."""
    inferred: bool = False
    problem: str | None = None


@dataclass
class Plan:
    """The changes that a rewind will make, and the result to report."""

    result: RewindResult
    steps: list[events.FileChange] = field(default_factory=list)
    new_folders: dict[str, int] = field(default_factory=dict)
    """For each path to be removed, how many folders the session created for it."""
    git: list[git_rewind.CheckoutPlan] = field(default_factory=list)


def trails(history: Sequence[events.Event], at: int) -> dict[str, Trail]:
    """Sum up, by path, the session's changes after the event `at`."""
    found: dict[str, Trail] = {}
    for event in _change_events(history, at):
        for change in event.changes:
            trail = found.get(change.path)
            if trail is None or (trail.expected == [trail.first.before] and not trail.problem):
                earlier = trail.changes if trail else []  # They cancelled out.
                trail = found[change.path] = Trail(change, changes=earlier)
            elif change.before not in trail.expected:
                trail.problem = "someone else changed it between this session's changes"
            trail.problem = change.doubt or trail.problem
            trail.inferred |= bool(change.inferred)
            trail.changes.append(change)
            trail.expected = [change.after]
            if not isinstance(event, events.Changed):  # It was cut off, perhaps before this path.
                trail.expected.append(change.before)
    return found


def make_plan(
    checkpoints: Checkpoints,
    history: list[events.Event],
    params: RewindParams,
    unsaved: Unsaved,
    denied: DeniedFiles,
    env: Env,
) -> Plan:
    """Decide for each changed file whether to put it back or leave it alone. Write nothing."""
    log, root = checkpoints.log, checkpoints.folder.root
    at = params.at if params.files else len(history)
    plan = Plan(result := RewindResult(notes=_notes(log, history, params.at, at)))
    room, kept = room_for_redo(checkpoints), set(params.keep)
    edits_first = sorted(trails(history, at).items(), key=lambda each: (each[1].inferred, each[0]))
    for name, trail in edits_first:
        path, target = checkpoints.path_of(name), trail.first.before
        now = copy_with_unsaved(unsaved, path)
        if now and os.path.isdir(path) and not path.is_symlink() and trail.expected[0] is None:
            now = None  # A folder took the file's place. Its files go first, and it with them.
        undone = trail.expected[0] == target and version_of(now) not in trail.expected
        if version_of(now) == target or undone:
            continue
        problem = trail.problem or _obstacle(path, trail, now, stored_copy(log, target))
        if path in unsaved and not (target and stat.S_ISREG(target.mode)):
            problem = problem or "an editor has unsaved changes to it"
        if now and path in denied:  # Putting it back would store what it holds now, for a redo.
            problem = WHY_DENIED
        size = len(now.data or b"") if now else 0
        if name in kept:
            problem = "you chose to keep it"
        elif not problem and size > room:
            problem = "there is no room to keep what it holds now"
        if problem:
            result.reasons[name] = problem
            continue
        room -= size
        missing = sum(not folder.is_dir() for folder in path.parents) if target else 0
        step = events.FileChange(path=name, before=version_of(now), after=target)
        step.new_folders, step.inferred = missing or None, trail.inferred or None
        plan.steps.append(step)
        plan.new_folders[name] = 0 if target else trail.first.new_folders or 0
    _keep_moves_whole(history, at, result.reasons)
    plan.steps = [step for step in plan.steps if step.path not in result.reasons]
    plan.steps.sort(key=lambda step: step.path)
    result.conflicts = sorted(result.reasons)
    result.restored = [step.path for step in plan.steps]
    result.removed = [step.path for step in plan.steps if step.after is None]
    result.inferred = [step.path for step in plan.steps if step.inferred]
    outside = any(not checkpoints.path_of(name).is_relative_to(root) for name in result.restored)
    result.show_first = bool(result.inferred or outside or _may_surprise(history, at, plan.steps))
    changed = (event for event in _change_events(history, at) if isinstance(event, events.Changed))
    moves = [
        move for event in sorted(changed, key=lambda e: e.seq or 0) for move in event.git or ()
    ]
    plan.git, notes = git_rewind.make_plans(moves, checkpoints.path_of, root, env)
    result.git = [line for each in plan.git for line in each.lines()] or None
    result.notes += [*notes, *(note for each in plan.git for note in each.notes())]
    if reverted := _first_reverted(history, at).intersection(result.restored):
        result.notes.append(f"What you reverted in {name_some(sorted(reverted))} comes back.")
    result.show_first |= bool(result.git or reverted)
    runs = sum(isinstance(event, events.RunStarted | events.Rewound) for event in history)
    listed = params.at, runs, plan.steps, result.git
    result.plan = hashlib.sha256(ascii(listed).encode()).hexdigest()[:8]
    return plan


def room_for_redo(checkpoints: Checkpoints) -> int:
    """Return how much a rewind may replace. That is stored, beside the copies to be put back."""
    return min(artifact.MAX_STORED // 2, checkpoints.room())


def stored_copy(log: Log, version: events.FileVersion | None) -> Copy | None:
    """Fetch a version's content from the artifacts. Its `data` is None if it is not there."""
    if version is None:
        return None
    try:
        return Copy(version.mode, version.digest, log.artifact(version.digest).data)
    except NotFound:
        return Copy(version.mode, version.digest, None)


def _change_events(history: Sequence[events.Event], at: int) -> list[_ChangeEvent]:
    """List the changes that began after `at`, in order. Only one cut off is no `Changed`."""
    done = {event.since for event in history if isinstance(event, events.Changed)}
    changes = [
        event
        for event in history
        if isinstance(event, events.Changed)
        or (isinstance(event, events.Rewound | events.Reviewed) and event.seq not in done)
    ]
    return sorted((event for event in changes if _began(event) > at), key=_began)


def _began(event: _ChangeEvent) -> int:
    return event.since if isinstance(event, events.Changed) else event.seq or 0


def _obstacle(path: Path, trail: Trail, now: Copy | None, wanted: Copy | None) -> str | None:
    """Return why this path can't be put back, or None if it can."""
    if version_of(now) not in trail.expected:
        return "someone else has changed it since"
    if Path(os.path.realpath(path.parent)) != path.parent:
        return "its folder has become a link"
    if any(each and each.data is None for each in (now, wanted)):
        return (
            "no copy of it is kept: it is too large, unreadable, denied to another session, "
            "or there was no room"
        )
    return None


def _keep_moves_whole(history: list[events.Event], at: int, reasons: dict[str, str]) -> None:
    """Add to `reasons` the target of each move whose source can't be put back."""
    targets_by_source: defaultdict[str, list[str]] = defaultdict(list)
    for event in _change_events(history, at):
        for change in event.changes:
            targets_by_source[change.moved_from or ""].append(change.path)
    stuck = list(reasons)
    while stuck:
        for path in targets_by_source.pop(source := stuck.pop(), ()):
            reasons.setdefault(path, f"it was moved from {source}, which can't be put back")
            stuck.append(path)


def _first_reverted(history: list[events.Event], at: int) -> set[str]:
    """Return the paths whose first change after `at` was the user's revert of an earlier one."""
    is_revert: dict[str, bool] = {}
    for event in _change_events(history, at):
        for change in event.changes:
            by_review = isinstance(event, events.Changed) and bool(event.by_review)
            is_revert.setdefault(change.path, by_review)
    return {path for path in is_revert if is_revert[path]}


def _may_surprise(history: list[events.Event], at: int, steps: list[events.FileChange]) -> bool:
    """Check whether the rewind undoes changes of another session, or of prompts taken back."""
    configured = (event for event in history[1:] if isinstance(event, events.Configured))
    # The session's own changes begin at its last fork or import.
    own_from = max((e.seq or 0 for e in configured if e.forked_from or e.cwd), default=0)
    names = {step.path for step in steps}
    standing = {event.seq for event in timeline.current_events(history)}
    return any(
        _began(event) < own_from or _began(event) not in standing
        for event in _change_events(history, at)
        if any(change.path in names for change in event.changes)
    )


def _notes(log: Log, history: list[events.Event], conversation_at: int, at: int) -> list[str]:
    """List what a rewind can't cover: unseen changes, interrupted calls and running jobs."""
    later = history[at:]
    changes = _change_events(history, at)
    notes = [e.note for e in changes if isinstance(e, events.Changed) and e.note]
    finished = (e for e in later if isinstance(e, events.RunFinished))
    cut = {e.run_id for e in finished if e.status == "interrupted"}
    started = (e for e in later if isinstance(e, events.ToolStarted))
    calls = {e.call_id: e.title for e in started if e.run_id in cut}
    recorded = {event.call_id for event in later if isinstance(event, events.Changed)}
    notes += [
        f"What the interrupted call `{calls[event.call_id][:80]}` changed may not be known."
        for event in later
        if isinstance(event, events.ToolFinished)
        and event.call_id in calls.keys() - recorded
        and event.text.startswith(UNKNOWN_OUTCOME)
    ]
    for event in later:
        if isinstance(event, events.Committed):
            notes.append(f"The commit {event.commit[:10]} stays, since you made it.")
        elif isinstance(event, events.Merged):
            notes.append(f"The merge into {one_line(event.branch, 200)} stays.")
    notes += [
        f"{job.job_id} is still running. `/jobs stop {job.job_id}` ends it."
        for job in list(log.state.jobs.values())
        if isinstance(job, events.JobStarted) and (job.seq or 0) > conversation_at
    ]
    return list(dict.fromkeys(notes))
