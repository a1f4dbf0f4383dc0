"""Takes a session's conversation, and the files that it changed, back to an earlier event."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from tadka.kernel.errors import Busy, ReadOnly, ToolError, UsageError
from tadka.kernel.session import Env
from tadka.kernel.state import timeline
from tadka.server.changes.checkpoints import Checkpoints, Unsaved
from tadka.server.changes.keep import ChangedFiles
from tadka.server.changes.rewind_plan import Plan, make_plan, stored_copy, trails
from tadka.tools.diff import unified_diff
from tadka.tools.text import why_not_text
from tadka.workspace.buffered import BufferedWorkspace
from tadka.workspace.checkpoints import versions
from tadka.workspace.git.refs import Move
from tadka_protocol.events import Changed, Discarded, FileChange, Rewound
from tadka_protocol.methods import RewindParams, RewindResult

MAX_DIFF = 1_000_000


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
        return ChangedFiles(paths, checkpoints.cwd, env.get("HOME"))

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
    in_editor = [step for step in plan.steps if checkpoints.path_of(step.path) in unsaved]
    on_disk = replace(plan, steps=[step for step in plan.steps if step not in in_editor])
    failed = await asyncio.to_thread(_restore_files, checkpoints, on_disk)
    failed |= await _restore_buffers(checkpoints, in_editor)
    for step in on_disk.steps:
        for buffer in checkpoints.editors.buffers_of(checkpoints.path_of(step.path)):
            buffer.editor.reload(buffer)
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


async def _restore_buffers(checkpoints: Checkpoints, steps: list[FileChange]) -> dict[str, str]:
    """Put back the files that have unsaved changes in an editor. Return each failure's reason."""
    failed, session_id = {}, checkpoints.log.state.session_id
    workspace = BufferedWorkspace(checkpoints.editors, session_id, checkpoints.cwd, {})
    for step in steps:
        wanted = await asyncio.to_thread(stored_copy, checkpoints.log, step.after)
        assert wanted and wanted.data is not None and step.before  # noqa: PT018
        try:
            path = checkpoints.path_of(step.path)
            await workspace.write(path, wanted.data, replaces=step.before.digest)
        except (OSError, ToolError):
            failed[step.path] = "its editor did not take the change"
    return failed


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


def _restore_files(checkpoints: Checkpoints, plan: Plan) -> dict[str, str]:
    """Put back the files on disk, removals first. Return each failure's reason, by path."""
    failed = {}
    for step in sorted(plan.steps, key=lambda step: step.after is not None):
        path = checkpoints.path_of(step.path)
        try:
            versions.restore(path, step.before, stored_copy(checkpoints.log, step.after))
        except (OSError, ToolError) as error:
            failed[step.path] = getattr(error, "strerror", None) or "it changed just now"
            continue
        with suppress(OSError):  # A folder that the session created goes only if it is empty.
            for folder in path.parents[: plan.new_folders[step.path]]:
                folder.rmdir()
    return failed


async def diff(checkpoints: Checkpoints, env: Env) -> str:
    """Return a diff of each file that the session changed, from before its first change to now."""
    if not checkpoints.log.state.run:
        await checkpoints.finished()
    history, log = [*checkpoints.log.state.history], checkpoints.log
    denied = checkpoints.denied(env)
    unsaved = await checkpoints.editors.unsaved_files(Path("/"))

    def compare() -> str:
        parts, size = list[str](), 0
        since = timeline.last_seq_of(history, Discarded)
        for name, trail in sorted(trails(history, since).items()):
            if size > MAX_DIFF:
                return "".join([*parts, "[The rest is cut.]\n"])
            now = versions.copy_with_unsaved(unsaved, path := checkpoints.path_of(name))
            if now and path in denied:
                now = replace(now, data=None)
            parts.append(_diff_file(name, stored_copy(log, trail.first.before), now))
            size += len(parts[-1])
        return "".join(parts)

    return await asyncio.to_thread(compare)


def _diff_file(name: str, old: versions.Copy | None, new: versions.Copy | None) -> str:
    if versions.version_of(old) == versions.version_of(new):
        return ""
    if any(each and (each.data is None or why_not_text(each.data)) for each in (old, new)):
        how = "changed" if new else "deleted"
        return f"{name}: {how if old else 'created'}, and can't be shown\n"
    text = unified_diff(name, old.data if old else None, (new and new.data) or b"")
    if new is None:
        return f"{name}: deleted\n{text}"
    if old is None:
        return text or f"{name}: created\n"
    return text or f"{name}: mode {old.mode:o} is now {new.mode:o}\n"
