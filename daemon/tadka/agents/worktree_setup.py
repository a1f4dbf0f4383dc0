"""Runs a new worktree's `worktreeCreated` hooks, once, before any agent works there.

A hook such as `npm ci` runs the project's own code. On a commit of the user's, it starts at once,
with the user's rights. Any other worktree may hold what an agent wrote, so there the hook is a
command of the first run: it runs in that run's sandbox, or else needs approval like any command.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from tadka.kernel.errors import ToolError
from tadka.kernel.log import Log
from tadka.kernel.permission import permit, permit_unasked
from tadka.kernel.run import Run, tool_context
from tadka.kernel.session import Env
from tadka.kernel.state.fold import notice
from tadka.policy.hooks import Hook, run_hook
from tadka.providers.environment import keyless_env
from tadka.settings.session import SessionSettings
from tadka.tools.shell import bash
from tadka.workspace import LocalWorkspace
from tadka.workspace.worktrees.record import holds_only_users_commit, setup_file
from tadka_protocol.events import Info, MessageAdded, Worktree
from tadka_protocol.messages import ToolCall
from tadka_protocol.text import one_line

QUICK_SECONDS = 2
"""How long a new session waits for its hooks, so that it can report an early failure."""
_UNNOTICED_SECONDS = 0.2
_RunOne = Callable[[int, Hook, dict[str, Any]], Awaitable[str | None]]
"""Runs the hook with this number and this JSON, and returns what went wrong."""
_running: dict[str, asyncio.Task[None]] = {}
"""The hooks that are running, by the worktree's path, since several sessions may share one."""


class WorktreeSetup:
    """Sets up the worktree of one session. For a session with none, its methods do nothing."""

    def __init__(self, log: Log, settings: SessionSettings, on_change: Callable[[], None]) -> None:
        self._log, self._settings, self._on_change = log, settings, on_change
        self._reported = ""

    @property
    def step(self) -> str:
        """What to tell the user while the hooks run. It is empty at any other time."""
        if (worktree := self._log.state.config.worktree) is None or worktree.path not in _running:
            return ""
        commands = "; ".join(each.command for each in self._settings.current.hooks.worktree_created)
        return f"Waiting for the worktreeCreated hook: {one_line(commands, 200)}"

    async def begin(self, env: Env) -> list[str]:
        """Start a new worktree's hooks, if they need no answer first. Return notes for the user."""
        if (
            worktree := self._log.state.config.worktree
        ) is None or self._settings.current.untrusted:
            return []
        if not (task := self._start_as_user(worktree, env)):
            later = "The worktreeCreated hook runs at the first prompt, as one of its commands."
            return [later] if self._is_due(worktree) else []
        await asyncio.wait([task], timeout=QUICK_SECONDS)
        if not task.done():
            return ["The worktreeCreated hook is running. The first prompt waits for it."]
        self._reported = _failure(worktree)
        return [self._reported] if self._reported else []

    async def before_run(self, env: Env) -> None:
        """Wait for the hooks of a commit of the user's, which start now if they have not run."""
        if worktree := self._log.state.config.worktree:
            await self._wait(worktree, self._start_as_user(worktree, env))

    async def in_run(self, run: Run) -> None:
        """Run any hooks that are still due, as commands of a run that is about to begin."""
        if (worktree := self._log.state.config.worktree) is None:
            return
        while worktree.path in _running:
            await self._wait(worktree, _running[worktree.path])
        if self._is_due(worktree) and run.root.state.config.mode != "plan":
            task = self._start(worktree, partial(_run_as_command, run))
            try:
                await self._wait(worktree, task)
            finally:
                task.cancel()

    def _is_due(self, worktree: Worktree) -> bool:
        if not self._settings.current.hooks.worktree_created:
            setup_file(worktree).unlink(missing_ok=True)
        return setup_file(worktree).exists() and not _failure(worktree)

    def _start_as_user(self, worktree: Worktree, env: Env) -> asyncio.Task[None] | None:
        """Return the task that runs the hooks with the user's rights, if they may and have to."""
        if not holds_only_users_commit(worktree):
            return None
        if worktree.path not in _running and self._is_due(worktree):
            env = keyless_env(env, self._settings.current.registry)
            folder = LocalWorkspace(self._settings.cwd, env)
            self._start(
                worktree, lambda _, hook, stdin: run_hook(hook, stdin, folder, keep_end=True)
            )
        return _running.get(worktree.path)

    def _start(self, worktree: Worktree, run_one: _RunOne) -> asyncio.Task[None]:
        _running[worktree.path] = task = asyncio.create_task(self._run_all(worktree, run_one))
        task.add_done_callback(lambda _: _running.pop(worktree.path))
        task.add_done_callback(lambda _: self._on_change())
        self._on_change()
        return task

    async def _run_all(self, worktree: Worktree, run_one: _RunOne) -> None:
        file, failure = setup_file(worktree), None
        stdin: dict[str, Any] = {"hook": "worktreeCreated", "sessionId": self._log.state.session_id}
        stdin["worktree"] = worktree.model_dump(mode="json")
        for number, hook in enumerate(self._settings.current.hooks.worktree_created):
            if failure := await run_one(number, hook, stdin):
                break
        with suppress(OSError):  # The user has removed the worktree meanwhile.
            if failure:
                file.write_text(f"The worktree is not fully set up: {failure}", "utf-8")
            else:
                file.unlink()

    async def _wait(self, worktree: Worktree, task: asyncio.Task[None] | None) -> None:
        """Wait for the hooks, and tell the user and the model if one has failed."""
        run_id = self._log.state.run.id if self._log.state.run else None
        if task:
            await asyncio.wait([task], timeout=_UNNOTICED_SECONDS)
            if not (task.done() or self._log.state.questions):
                self._log.tell(Info(run_id=run_id, text=self.step))
            await asyncio.wait([task])
            if not task.cancelled():
                task.result()
        if failure := _failure(worktree):
            if failure != self._reported:
                self._log.tell(Info(run_id=run_id, text=failure))
            self._log.record(MessageAdded(run_id=run_id, message=notice(failure)))
            setup_file(worktree).unlink(missing_ok=True)


async def stop_hooks(worktree: Worktree) -> None:
    """End a worktree's `worktreeCreated` hook if it is running. A later run starts it anew."""
    if task := _running.get(worktree.path):
        task.cancel()
        await asyncio.wait([task])


async def _run_as_command(run: Run, number: int, hook: Hook, stdin: dict[str, Any]) -> str | None:
    """Run a hook in the run's sandbox. With none, the gate judges it as it would the model's."""
    # The id is the same after a restart, so that the answer to its question is found.
    call = ToolCall(id=f"{run.id}_setup_{number}", name="bash", args={"command": hook.command})
    workspace = run.prepared.workspace
    context = tool_context(run.log, run.jobs, call.id, workspace, run)
    try:
        title = f"worktreeCreated hook, on the agent's files: {hook.command}"
        action = replace(bash.prepare(call.args, context), title=title)
        permit_unasked(run, action, context)
        if context.sandbox is None:
            await permit(run, call, action, context)
    except ToolError as error:
        return f"the hook `{hook.command[:100]}` was skipped. {error}"
    return await run_hook(hook, stdin, workspace, context.sandbox, keep_end=True)


def _failure(worktree: Worktree) -> str:
    with suppress(OSError):
        return setup_file(worktree).read_text("utf-8", "replace")
    return ""
