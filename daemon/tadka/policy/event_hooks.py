"""Runs the hooks and the desktop notification for a question or a run's end, in the background."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence

from tadka.kernel.log import Log
from tadka.kernel.seams.workspace import Workspace
from tadka.policy.hooks import Hook, Hooks, run_hook
from tadka.policy.notifications import Notification, notification_for, show
from tadka_protocol.events import Event, Info, Question, RunFinished

MAX_RUNNING = 16


class EventHooks:
    def __init__(self, log: Log, on_done: Callable[[], None]) -> None:
        self.enabled: tuple[Hooks, Workspace] | None = None
        self.notifies = False
        self._log, self._on_done = log, on_done
        self._told_of_failure = False
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    def on_event(self, event: Event) -> None:
        if self.enabled is None or not isinstance(event, Question | RunFinished):
            return
        hooks, workspace = self.enabled
        wanted = hooks.question if isinstance(event, Question) else hooks.run_finished
        if wanted and len(self._tasks) >= MAX_RUNNING:
            self._log.tell(Info(text=f"A hook is left out, as {MAX_RUNNING} are still running."))
        elif wanted:
            self._start(self._run(wanted, event, workspace))
        if self.notifies and len(self._tasks) < MAX_RUNNING:
            state = self._log.state
            if due := notification_for(event, state.history, state.config.title or ""):
                self._start(self._notify(due, workspace))

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: self._on_done())

    async def _notify(self, notification: Notification, workspace: Workspace) -> None:
        problem = await asyncio.to_thread(show, notification, workspace.cwd, workspace.env)
        if problem and not self._told_of_failure:
            self._told_of_failure = True
            self._log.tell(Info(text=f"A desktop notification was not shown: {problem}"))

    async def _run(self, hooks: Sequence[Hook], event: Event, workspace: Workspace) -> None:
        payload = {"hook": event.type, "sessionTitle": self._log.state.config.title}
        for hook in hooks:
            if problem := await run_hook(hook, payload | event.model_dump(mode="json"), workspace):
                self._log.tell(Info(text=f"On {event.type}, {problem}"))
