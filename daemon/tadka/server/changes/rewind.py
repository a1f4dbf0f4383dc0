"""Takes a session's conversation, and the files that it changed, back to an earlier event."""

import asyncio
import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from tadka.kernel.errors import Busy, ReadOnly, UsageError
from tadka.kernel.session import Env
from tadka.server.changes.changed_files import ChangedFiles
from tadka.server.changes.checkpoints import Checkpoints, Unsaved
from tadka.server.changes.restore import put_back
from tadka.server.changes.rewind_plan import Plan, make_plan, stored_copy, trails
from tadka.workspace.checkpoints import versions
from tadka.workspace.git.refs import Move
from tadka_protocol.events import Changed, FileChange, Rewound
from tadka_protocol.methods import RewindParams, RewindResult

_UNTOUCHED = "This rewind would not touch {}, so nothing was done. Any options go before `keep`."


async def rewind(checkpoints: Checkpoints, params: RewindParams, env: Env) -> RewindResult:
    """Plan a rewind and, unless it is a dry run, carry it out, even if the client leaves."""
    return await asyncio.shield(checkpoints.spawn(_rewind(checkpoints, params, env)))


async def _rewind(checkpoints: Checkpoints, params: RewindParams, env: Env) -> RewindResult:
    state = checkpoints.log.state
    if params.at > state.last_seq:
        raise UsageError(
            f"The session ends at event {state.last_seq}, so `at` can't be {params.at}."
        )
    if not (params.files or params.conversation):
        raise UsageError("There is nothing to rewind. Leave `files` or `conversation` true.")
    if checkpoints.changing_files or (state.run and not params.dry_run):
        raise Busy("The session is in a run. Wait for it or /cancel it, and then rewind.")
    if params.files and not os.path.isdir(checkpoints.cwd):  # noqa: ASYNC240
        raise ReadOnly(
            f"The session's folder {checkpoints.cwd} is gone. Put it back, and then rewind."
        )
    checkpoints.changing_files = True
    try:
        if not state.run:
            await checkpoints.finished()
        unsaved, folder = await checkpoints.editors.unsaved_files(Path("/")), checkpoints.folder
        if params.keep:
            changed = await changed_files(checkpoints, params.at, env)
            params.keep = sorted(await asyncio.to_thread(changed.named, params.keep))
        history, denied = [*state.history], checkpoints.denied(env)
        plan = await asyncio.to_thread(
            make_plan, checkpoints, history, params, unsaved, denied, env
        )
        if params.plan not in (None, plan.result.plan):
            raise UsageError("More has happened since that list was shown. Ask for it again.")
        if not params.dry_run and (plan.steps or plan.result.git or params.conversation):
            await folder.before_write(env)
            try:
                await _carry_out(checkpoints, params, plan, unsaved)
            finally:
                await folder.after_write([checkpoints.path_of(step.path) for step in plan.steps])
        return plan.result
    finally:
        checkpoints.changing_files = False


async def changed_files(checkpoints: Checkpoints, at: int, env: Env) -> ChangedFiles:
    """Find the files that the session changed after the event `at`."""
    if not checkpoints.log.state.run:
        await checkpoints.finished()
    history = [*checkpoints.log.state.history]

    def find() -> ChangedFiles:
        paths = {name: checkpoints.path_of(name) for name in trails(history, at)}
        return ChangedFiles(paths, checkpoints.cwd, env.get("HOME"), _UNTOUCHED)

    return await asyncio.to_thread(find)


async def _carry_out(
    checkpoints: Checkpoints, params: RewindParams, plan: Plan, unsaved: Unsaved
) -> None:
    """Log the rewind, put the files back, and note in the plan's result those that failed."""
    log, result = checkpoints.log, plan.result
    await _store_both_sides(checkpoints, plan.steps, unsaved)
    rewound = Rewound(at=params.at, changes=plan.steps, conflicts=result.conflicts)
    rewound.files, rewound.conversation = params.files, params.conversation
    log.record(rewound)
    since = log.state.last_seq
    failed = await put_back(checkpoints, plan.steps, plan.new_folders, unsaved)
    result.reasons |= failed
    result.conflicts = sorted(result.reasons)
    result.restored = [name for name in result.restored if name not in failed]
    git = checkpoints.git_changes(await asyncio.to_thread(_restore_refs, plan))
    if plan.steps or git:
        done = [step for step in plan.steps if step.path not in failed]
        log.record(Changed(since=since, changes=done, git=git))


def _restore_refs(plan: Plan) -> list[Move]:
    """Put back git's refs, and note in the plan's result those that failed."""
    moves, result = [move for each in plan.git for move in each.carry_out()], plan.result
    result.git = [line for each in plan.git for line in each.lines()] or None
    notes = (note for each in plan.git for note in each.notes())
    result.notes = [*dict.fromkeys([*result.notes, *notes])]
    return moves


async def _store_both_sides(
    checkpoints: Checkpoints, steps: list[FileChange], unsaved: Unsaved
) -> None:
    """Store what is about to be replaced, so that the rewind can be undone.

    That may push out the oldest copies, so those that are to be put back are first made the newest.
    """

    def wanted(step: FileChange) -> versions.Copy | None:
        return stored_copy(checkpoints.log, step.after)

    def replaced(step: FileChange) -> versions.Copy | None:
        path = checkpoints.path_of(step.path)
        return versions.copy_with_unsaved(unsaved, path) if step.before else None

    for read, of_edits in product((wanted, replaced), (True, False)):
        copies = (read(step) for step in steps if bool(step.inferred) != of_edits)
        while batch := await asyncio.to_thread(_read_batch, copies):
            await checkpoints.store_copies(batch, of_edits=of_edits)


def _read_batch(copies: Iterator[versions.Copy | None]) -> list[versions.Copy]:
    """Read the next of these copies, until about `MAX_FILE` bytes are in memory."""
    batch, size = [], 0
    for copy in filter(None, copies):
        batch.append(copy)
        if (size := size + len(copy.data or b"")) >= versions.MAX_FILE:
            break
    return batch
