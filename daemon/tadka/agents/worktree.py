"""Makes a session's worktree again if the user has removed it."""

import asyncio
import os
from contextlib import suppress

from tadka.agents.worktree_setup import stop_hooks
from tadka.kernel.log import Log
from tadka.kernel.session import Env
from tadka.kernel.state.fold import notice
from tadka.kernel.state.timeline import last_seq_of
from tadka.providers.environment import keyless_env
from tadka.settings.session import SessionSettings
from tadka.workspace.worktrees.make import is_whole, restore_worktree
from tadka.workspace.worktrees.remove import why_needed
from tadka_protocol.events import Changed, Discarded, Info, Merged, MessageAdded, Worktree

_restoring: dict[str, asyncio.Task[None]] = {}
"""The work in progress, by the worktree's path, since several sessions may share one."""


async def ensure_worktree(log: Log, settings: SessionSettings, env: Env) -> None:
    """Make sure that a session's worktree is there, if it has one."""
    if (worktree := log.state.config.worktree) is None or log.sealed:
        return
    if not (task := _restoring.get(worktree.path)) and not is_whole(worktree):
        task = asyncio.create_task(_restore(worktree, log, settings, env))
        _restoring[worktree.path] = task
        task.add_done_callback(lambda _: _restoring.pop(worktree.path))
    if task:
        await asyncio.shield(task)
    with suppress(OSError):  # `git clean` takes away a subfolder that is not committed.
        os.makedirs(settings.cwd, exist_ok=True)
    settings.folder_is_back()


async def _restore(worktree: Worktree, log: Log, settings: SessionSettings, env: Env) -> None:
    await stop_hooks(worktree)
    env = keyless_env(env, settings.current.registry)
    notes = await restore_worktree(worktree, settings.cwd, env)
    since = log.state.history[last_seq_of(log.state.history, Merged, Discarded) :]
    had_work = any(isinstance(event, Changed) and event.changes for event in since)
    if had_work and not log.state.run and not await asyncio.to_thread(why_needed, worktree, env):
        log.record(Discarded())  # None of it is left, so the board and `/diff` start anew.
    log.record(MessageAdded(message=notice(notes[0])))
    log.tell(Info(text=" ".join(notes)))
