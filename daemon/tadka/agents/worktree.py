"""Gets a session's worktree ready for a run: it is there, and its `worktreeCreated` hooks have run.

Several sessions may share a worktree, so the work in progress is kept by the worktree's path.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from tadka.kernel.log import Log
from tadka.kernel.session import Env
from tadka.kernel.state.fold import notice
from tadka.policy.hooks import run_hook
from tadka.providers.environment import keyless_env
from tadka.settings.session import SessionSettings
from tadka.workspace import LocalWorkspace
from tadka.workspace.worktrees.make import is_whole, restore_worktree
from tadka.workspace.worktrees.record import setup_file
from tadka_protocol.events import Info, MessageAdded, RunStarted, Worktree
from tadka_protocol.text import one_line

T = TypeVar("T")
QUICK_SECONDS = 2
"""How long a new session waits for its hooks, so that it can report an early failure."""
_UNNOTICED_SECONDS = 0.2
_restoring: dict[str, asyncio.Task[list[str]]] = {}
_setting_up: dict[str, asyncio.Task[None]] = {}


class SessionWorktree:
    """The worktree of one session. For a session with none, its methods do nothing."""

    def __init__(self, log: Log, settings: SessionSettings, on_done: Callable[[], None]) -> None:
        self._log, self._settings, self._on_done = log, settings, on_done
        self._setup: asyncio.Task[None] | None = None
        self._reported = ""

    @property
    def busy(self) -> bool:
        return bool(self._setup and not self._setup.done())

    async def ensure(self, env: Env) -> None:
        """Make the worktree again if the user has removed it, and tell the user and the model."""
        if (worktree := self._log.state.config.worktree) is None or self._log.sealed:
            return
        cwd, task = self._settings.cwd, _restoring.get(worktree.path)
        if not task and not is_whole(worktree):
            task = _start(_restoring, worktree, self._restore(worktree, env))
        if task:
            await asyncio.shield(task)
        with suppress(OSError):  # `git clean` takes away a subfolder that is not committed.
            os.makedirs(cwd, exist_ok=True)
        self._settings.folder_is_back()

    async def set_up(self, env: Env) -> list[str]:
        """Start a new worktree's hooks, unless they wait for trust. Return notes for the user."""
        if (worktree := self._log.state.config.worktree) is None:
            return []
        if self._settings.current.untrusted or not (task := self._start_hooks(worktree, env)):
            return []
        await asyncio.wait([task], timeout=QUICK_SECONDS)
        if not task.done():
            return ["The worktreeCreated hook is running. The first prompt waits for it."]
        self._reported = _failure(worktree)
        return [self._reported] if self._reported else []

    async def before_run(self, started: RunStarted, env: Env) -> None:
        """Wait for the hooks, which start now if they have not run. Report it if one failed."""
        if (worktree := self._log.state.config.worktree) is None:
            return
        if task := self._start_hooks(worktree, env):
            await asyncio.wait([task], timeout=_UNNOTICED_SECONDS)
        if task and not task.done():
            commands = "; ".join(
                each.command for each in self._settings.current.hooks.worktree_created
            )
            text = f"Waiting for the worktreeCreated hook: {one_line(commands, 200)}"
            self._log.tell(Info(run_id=started.run_id, text=text))
            await asyncio.wait([task])
        if failure := _failure(worktree):
            if failure != self._reported:
                self._log.tell(Info(run_id=started.run_id, text=failure))
            self._log.record(MessageAdded(run_id=started.run_id, message=notice(failure)))
            setup_file(worktree).unlink(missing_ok=True)

    async def _restore(self, worktree: Worktree, env: Env) -> list[str]:
        await stop_hooks(worktree)
        env = keyless_env(env, self._settings.current.registry)
        notes = await restore_worktree(worktree, self._settings.cwd, env)
        self._log.record(MessageAdded(message=notice(notes[0])))
        self._log.tell(Info(text=" ".join(notes)))
        return notes

    def _start_hooks(self, worktree: Worktree, env: Env) -> asyncio.Task[None] | None:
        """Return the task that runs the hooks, if they have yet to end."""
        if worktree.path in _setting_up:
            return _setting_up[worktree.path]
        if not (file := setup_file(worktree)).exists() or _failure(worktree):
            return None
        if not self._settings.current.hooks.worktree_created:
            file.unlink(missing_ok=True)
            return None
        self._setup = _start(_setting_up, worktree, self._run_hooks(worktree, file, env))
        self._setup.add_done_callback(lambda _: self._on_done())
        return self._setup

    async def _run_hooks(self, worktree: Worktree, file: Path, env: Env) -> None:
        settings, failure = self._settings.current, None
        workspace = LocalWorkspace(self._settings.cwd, keyless_env(env, settings.registry))
        payload = {"hook": "worktreeCreated", "sessionId": self._log.state.session_id}
        for hook in settings.hooks.worktree_created:
            stdin = {**payload, "worktree": worktree.model_dump(mode="json")}
            if failure := await run_hook(hook, stdin, workspace, keep_end=True):
                break
        with suppress(OSError):  # The user has removed the worktree meanwhile.
            _note_outcome(file, failure and f"The worktree is not fully set up: {failure}")


async def stop_hooks(worktree: Worktree) -> None:
    """End a worktree's `worktreeCreated` hook if it is running. A later run starts it anew."""
    if task := _setting_up.get(worktree.path):
        task.cancel()
        await asyncio.wait([task])


def _start(
    tasks: dict[str, asyncio.Task[T]], worktree: Worktree, work: Coroutine[Any, Any, T]
) -> asyncio.Task[T]:
    tasks[worktree.path] = task = asyncio.create_task(work)
    task.add_done_callback(lambda _: tasks.pop(worktree.path))
    return task


def _note_outcome(file: Path, failure: str | None) -> None:
    if failure:
        file.write_text(failure, "utf-8")
    else:
        file.unlink()


def _failure(worktree: Worktree) -> str:
    with suppress(OSError):
        return setup_file(worktree).read_text("utf-8", "replace")
    return ""
