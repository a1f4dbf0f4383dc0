"""Takes a session's files and conversation back to an earlier event, and only its own files."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tadka.kernel.errors import Busy, NotFound, ToolError, UsageError
from tadka.kernel.log import Log
from tadka.kernel.session import Env
from tadka.kernel.state import UNKNOWN_OUTCOME
from tadka.server.checkpoints import path_of
from tadka.server.live import LiveSession
from tadka.tools.diff import unified
from tadka.tools.text import why_not_text
from tadka.workspace.mirror import Difference
from tadka.workspace.versions import Copy, put, take, version_of
from tadka_protocol.events import (
    Changed,
    Event,
    FileChange,
    FileVersion,
    Rewound,
    RunFinished,
    ToolFinished,
    ToolStarted,
)
from tadka_protocol.methods import RewindParams, RewindResult

MAX_DIFF = 1_000_000


@dataclass
class _Trail:
    """What the session did to one path."""

    first: FileChange
    left: list[FileVersion | None] = field(default_factory=list)
    """What the path may hold for it to be still the session's."""
    inferred: bool = False
    problem: str | None = None


async def rewind(live: LiveSession, params: RewindParams, env: Env) -> RewindResult:
    """Once begun, it is finished even if its client leaves."""
    return await asyncio.shield(live.checkpoints.spawn(_rewind(live, params, env)))


async def _rewind(live: LiveSession, params: RewindParams, env: Env) -> RewindResult:
    state, checkpoints = live.state, live.checkpoints
    if params.at > state.last_seq:
        raise UsageError(
            f"The session ends at event {state.last_seq}, so `at` can't be {params.at}."
        )
    if not (params.files or params.conversation):
        raise UsageError("There is nothing to rewind. Leave `files` or `conversation` true.")
    if live.rewinding or (state.run and not params.dry_run):
        raise Busy("The session is in a run. Wait for it or /cancel it, and then rewind.")
    live.rewinding = True
    try:
        if not state.run:
            await checkpoints.finished()
        at = params.at if params.files else state.last_seq
        result, steps = await asyncio.to_thread(
            _plan, live.session.log, [*state.history], at, live.cwd
        )
        if params.dry_run:
            return result
        await checkpoints.folder.before_known(env)
        try:
            # What is about to be replaced is stored first, so that the rewind can be undone.
            changes = await checkpoints.keep(list(steps.values()))
            rewound = Rewound(at=params.at, changes=changes)
            rewound.files, rewound.conversation = params.files, params.conversation
            live.session.log.record(rewound)
            await asyncio.to_thread(_restore, steps, result)
        finally:
            await checkpoints.folder.after_known([step.path for step in steps.values()])
        return result
    finally:
        live.rewinding = False


async def diff(live: LiveSession) -> str:
    """From before the session's first change of each file, to that file as it is now."""
    if not live.state.run:
        await live.checkpoints.finished()
    history, log = [*live.state.history], live.session.log

    def compare() -> str:
        parts, size = list[str](), 0
        for name, trail in sorted(_trails(history, 0)[0].items()):
            if size > MAX_DIFF:
                return "".join([*parts, "[The rest is cut.]\n"])
            parts.append(
                _compared(name, _kept(log, trail.first.before), take(path_of(name, live.cwd)))
            )
            size += len(parts[-1])
        return "".join(parts)

    return await asyncio.to_thread(compare)


def _compared(name: str, old: Copy | None, new: Copy | None) -> str:
    if version_of(old) == version_of(new):
        return ""
    if any(each and (each.data is None or why_not_text(each.data)) for each in (old, new)):
        how = "changed" if old and new else "deleted" if old else "created"
        return f"{name}: {how}, and can't be shown\n"
    text = unified(name, old.data if old else None, (new and new.data) or b"")
    if new is None:
        return f"{name}: deleted\n{text}"
    return text or (
        f"{name}: mode {old.mode:o} is now {new.mode:o}\n" if old else f"{name}: created\n"
    )


def _trails(history: Sequence[Event], at: int) -> tuple[dict[str, _Trail], list[str]]:
    """By path; and what is not known."""
    events = [event for event in history if isinstance(event, Changed | Rewound)]
    trails: dict[str, _Trail] = {}
    unknown: list[str] = []
    for event in sorted((e for e in events if _began(e) > at), key=_began):
        unknown += [event.unknown] if isinstance(event, Changed) and event.unknown else []
        for change in event.changes:
            trail = trails.get(change.path)
            if trail is None or (trail.left[0] == trail.first.before and not trail.problem):
                trail = trails[change.path] = _Trail(change)  # All so far has cancelled out.
            elif change.before not in trail.left:
                trail.problem = "someone else changed it between this session's changes"
            if change.shared:
                trail.problem = "it changed while another session's command was running too"
            trail.inferred |= isinstance(event, Changed) and event.inferred
            # A rewind is stored before it is carried out, and may have been cut short.
            trail.left = [change.after, *[change.before] * isinstance(event, Rewound)]
    return trails, list(dict.fromkeys(unknown))


def _began(event: Changed | Rewound) -> int:
    return event.since if isinstance(event, Changed) else event.seq or 0


def _plan(
    log: Log, history: list[Event], at: int, cwd: Path
) -> tuple[RewindResult, dict[str, Difference]]:
    trails, unknown = _trails(history, at)
    result = RewindResult(notes=[f"What commands changed is not known. {why}." for why in unknown])
    result.notes += _unfinished(history, at)
    steps: dict[str, Difference] = {}
    for name, trail in sorted(trails.items()):
        path, target = path_of(name, cwd), trail.first.before
        now = take(path)
        if now and os.path.isdir(path) and not path.is_symlink() and trail.left[0] is None:
            now = None  # A folder took the file's place. Its files go first, and it with them.
        undone = trail.left[0] == target and version_of(now) not in trail.left
        if version_of(now) == target or undone:
            continue
        wanted = _kept(log, target)
        if problem := trail.problem or _obstacle(path, trail, now, wanted):
            result.conflicts.append(name)
            result.reasons[name] = problem
        else:
            missing = sum(not folder.is_dir() for folder in path.parents)
            folders = missing if wanted else trail.first.new_folders or 0
            steps[name] = Difference(path, now, wanted, folders)
            result.restored.append(name)
            result.inferred += [name] * trail.inferred
            result.removed += [name] * (wanted is None)
    return result, steps


def _unfinished(history: list[Event], at: int) -> list[str]:
    ends = (event for event in history[at:] if isinstance(event, RunFinished))
    cut = {end.run_id for end in ends if end.status == "interrupted"}
    recorded = {event.call_id for event in history[at:] if isinstance(event, Changed)}
    last = {e.run_id: e for e in history[at:] if isinstance(e, ToolStarted) and e.run_id in cut}
    results = {e.call_id: e for e in history[at:] if isinstance(e, ToolFinished)}
    return [
        f"What the interrupted call `{call.title[:80]}` changed may not be known."
        for call in last.values()
        if call.call_id not in recorded and results[call.call_id].text.startswith(UNKNOWN_OUTCOME)
    ]


def _obstacle(path: Path, trail: _Trail, now: Copy | None, wanted: Copy | None) -> str | None:
    if version_of(now) not in trail.left:
        return "someone else has changed it since"
    if Path(os.path.realpath(path.parent)) != path.parent:
        return "its folder has become a link"
    if any(each and each.data is None for each in (now, wanted)):
        return "no copy of it is kept: it is too large, unreadable, or from too long ago"
    return None


def _restore(steps: dict[str, Difference], result: RewindResult) -> None:
    for name, step in sorted(steps.items(), key=lambda item: item[1].after is not None):
        try:
            put(step.path, step.before, step.after)
        except (OSError, ToolError) as error:
            result.restored.remove(name)
            result.conflicts.append(name)
            result.reasons[name] = getattr(error, "strerror", None) or "it changed just now"
            continue
        with suppress(OSError):  # A folder that the session made goes only if it is empty.
            for folder in step.path.parents[: step.new_folders if step.after is None else 0]:
                folder.rmdir()


def _kept(log: Log, version: FileVersion | None) -> Copy | None:
    if version is None:
        return None
    try:
        return Copy(version.mode, version.digest, log.artifact(version.digest).data)
    except NotFound:
        return Copy(version.mode, version.digest, None)
