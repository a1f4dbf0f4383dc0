"""`Runner`: an agent, a state and a folder, as one conversation in your own process."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any, Generic
from weakref import WeakSet

from tadka.agents.agent import Agent, T
from tadka.agents.prepare import Preparer
from tadka.agents.reconcile import reconcile
from tadka.kernel import subagents
from tadka.kernel.calls import running_call
from tadka.kernel.errors import Busy, ConfigError, UsageError
from tadka.kernel.log import Log
from tadka.kernel.run import PreparedRun, RunningCall
from tadka.kernel.seams.gate import Gate
from tadka.kernel.seams.host import Headless, Host
from tadka.kernel.seams.store import Store
from tadka.kernel.session import Session
from tadka.kernel.state.state import State
from tadka.policy import Permissions
from tadka.policy.rules import unused_rule_warnings
from tadka_protocol.events import (
    Answer,
    Config,
    Event,
    Info,
    Question,
    RunFinished,
    RunOptions,
    RunResult,
)
from tadka_protocol.messages import Block

_in_a_run: WeakSet[State] = WeakSet()


class Result(RunResult, Generic[T]):
    """How a run ended."""

    output: T
    """The answer, as the agent's `output_type`. It is None unless the status is `completed`."""


class Runner(Generic[T]):
    """One conversation with an agent. Each `run` or `stream` goes on from the one before.

    A run that is started inside a tool or a loop is a child of that run.

    Args:
        cwd: The folder that tools work in; by default the state's, else the current one.
        state: An earlier conversation to go on from.
        store: Where events are kept. By default nothing is.
        host: Hears events and answers questions. By default, what would ask is denied.
        permissions: The gate. By default every call passes.
    """

    def __init__(
        self,
        agent: Agent[T],
        cwd: str | os.PathLike[str] | None = None,
        state: State | None = None,
        store: Store | None = None,
        host: Host | None = None,
        permissions: Gate | None = None,
    ) -> None:
        _check_arguments(agent, state, store, host, permissions)
        self.agent = agent
        self._state = state or State()
        parent = _parent()
        outer_cwd = parent.run.prepared.workspace.cwd if parent else "."
        self.cwd = Path(cwd or self.state.config.cwd or outer_cwd).expanduser().resolve()
        if not self.cwd.is_dir():
            raise ConfigError(f"{self.cwd} is not a folder. Pass an existing one as cwd=.")
        self.permissions = permissions
        self._host = _HostAndListener(host or Headless())
        self._exceptions: dict[str, BaseException] = {}
        self._streams: WeakSet[AsyncGenerator[Event]] = WeakSet()
        self._idle = asyncio.Event()
        self._preparer: Preparer
        self._prepared: PreparedRun | None = None
        self._is_prepared_ahead = False
        self._warned: set[str] = set()
        self._last_gate: tuple[Gate, str] | None = None
        log = Log(self.state, store, self._host)
        self._session = Session(log, self._prepare, self._exceptions.__setitem__)

    @property
    def state(self) -> State:
        """The conversation so far. To go on from another state, make another runner."""
        return self._state

    @property
    def refs(self) -> dict[str, Any]:
        """A copy of each of the agent's refs, with its value in this conversation."""
        bound = (ref for agent in self.agent.team().values() for ref in agent.bound_refs)
        return {ref.name: ref.instance(self.state.refs) for ref in bound}

    async def run(
        self, prompt: str = "", *, attachments: Sequence[Block] = (), until: str | None = None
    ) -> Result[T]:
        """Run to the end, and say how it ended. With no prompt, go on from where it stopped.

        A provider's failure is the status `failed`. An exception in your own tool, loop or host is
        raised here, once the run's calls are closed.

        Args:
            until: A shell command to run whenever the model stops. If it fails, the model gets its
                output and goes on. The run is completed only if it passes.
        """
        return await self._run(prompt, _options(until), attachments)

    def run_sync(
        self, prompt: str = "", *, attachments: Sequence[Block] = (), until: str | None = None
    ) -> Result[T]:
        """Do what `run` does, from code that is not async."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            running = self.run(prompt, attachments=attachments, until=until)
        else:
            raise UsageError("run_sync would block this event loop. Use `await runner.run(...)`.")
        if parent := _parent():  # In a sync tool's thread.
            return asyncio.run_coroutine_threadsafe(running, parent.loop).result()
        return asyncio.run(running)

    def stream(
        self, prompt: str = "", *, attachments: Sequence[Block] = (), until: str | None = None
    ) -> AsyncGenerator[Event]:
        """Run, and yield each event up to its `RunFinished`. Leaving it early cancels the run."""
        self._streams.add(stream := self._stream(prompt, _options(until), attachments))
        return stream

    def steer(self, text: str) -> None:
        """Add words to the open run, which the model gets before its next request."""
        if not self._session.working:
            raise UsageError("No run is open to steer. Start one with `run` or `stream`.")
        self._session.prompt(text, RunOptions(), {}, "steer")

    async def cancel(self) -> None:
        """End the run, if one is open."""
        await self._session.cancel()

    async def compact(self, focus: str = "") -> RunResult:
        """Between runs, replace the conversation's start with a summary."""
        return await self._run("", RunOptions(compact=focus), ())

    async def _run(self, prompt: str, options: RunOptions, blocks: Sequence[Block]) -> Result[T]:
        async with self._running(prompt, options, blocks) as run_id:
            ended = await self._session.wait(run_id)
        fields = {name: getattr(ended, name) for name in RunResult.model_fields}
        if ended.status == "completed" and options.compact is None:
            if self._prepared and self._prepared.output:
                fields["output"] = self._prepared.output.parse(ended.output_text)
            elif self.agent.output_type is str:
                fields["output"] = ended.output_text
        return Result.model_construct(**fields)

    async def _stream(
        self, prompt: str, options: RunOptions, attachments: Sequence[Block]
    ) -> AsyncGenerator[Event]:
        events: asyncio.Queue[Event] = asyncio.Queue()
        async with self._running(prompt, options, attachments, events.put_nowait) as run_id:
            while True:
                yield (event := await events.get())
                if isinstance(event, RunFinished) and event.run_id == run_id:
                    return

    @asynccontextmanager
    async def _running(
        self,
        prompt: str,
        options: RunOptions,
        attachments: Sequence[Block],
        listener: Callable[[Event], None] | None = None,
    ) -> AsyncIterator[str]:
        """Start or resume a run and yield its id. On the way out, end it if it is still open."""
        session, state = self._session, self.state
        if not isinstance(prompt, str):
            raise UsageError("A prompt is text. Pass images as attachments=[Image(...)].")
        if self._host.listener and not self._streams:
            await self._idle.wait()  # A stream that was left with `break` is still being closed.
        if state in _in_a_run:
            raise Busy(
                "This conversation is in a run. Wait for it or `await runner.cancel()`; "
                "for conversations side by side, make a Runner for each, with a state of its own."
            )
        async with AsyncExitStack() as stack:
            _in_a_run.add(state)
            self._idle = asyncio.Event()
            stack.callback(self._leave)
            await self._get_ready(stack)
            self._host.listener, self._host.failure = listener, None
            goes_on = not (prompt or attachments) and options.compact is None
            session.recover(keep_question=goes_on and self._host.attended)
            if state.run:
                run_id = state.run.id
                session.resume({})
            else:
                await self._configure()
                run_id = session.prompt(prompt, options, {}, attachments=attachments)
            try:
                yield run_id
            finally:
                parent_ends_it = session.parent and session.parent.run.root.stopping
                if not parent_ends_it:
                    await session.cancel(run_id)
                    await session.log.until(lambda: not session.working)
                    await session.jobs.stop(ending="It was stopped, because its run ended")
        if error := self._exceptions.pop(run_id, None) or self._host.failure:
            raise error

    async def _get_ready(self, stack: AsyncExitStack) -> None:
        """Choose the model and claim the session. A missing key raises before any event."""
        log, parent = self._session.log, _parent()
        if parent and isinstance(inherited := parent.run.prepared.preparer, Preparer):
            if asyncio.get_running_loop() is not parent.loop:
                raise UsageError("Inside a sync tool, use runner.run_sync(...), not asyncio.run.")
            subagents.check_depth(parent)
            await stack.enter_async_context(parent.run.child_slots)
            self._preparer = await inherited.for_child(self.agent, self.cwd, self.permissions)
            log.store = log.store or (None if self.state.history else parent.run.log.store)
        else:
            env = dict(os.environ)
            choice = await self.agent.choose(env)
            self._preparer = Preparer(self.agent, choice, self.cwd, env, self.permissions)
        if log.store:
            stack.enter_context(log.store.claim(self.state.session_id))
            reconcile(self.state, log.store)
        self._session.set_parent(parent)

    async def _configure(self) -> None:
        """Prepare the run and record its settings, so that a bad one raises before the prompt."""
        prepared = await self._prepare()
        agent, config = self.agent, prepared.config
        for warning in (each for each in prepared.warnings if each not in self._warned):
            self._warned.add(warning)
            self._session.log.tell(Info(text=warning))
        config.effort = "auto" if agent.auto_thinking else agent.effort
        if bool(self.state.config.autonomous) != agent.autonomous:
            config.autonomous = agent.autonomous
        gate = self.permissions
        if isinstance(gate, Permissions) and self._last_gate != (gate, gate.mode):
            # Only when it is new, since the approval of a plan changes the session's mode.
            self._last_gate, config.mode = (gate, gate.mode), gate.mode
            for warning in unused_rule_warnings(gate.rules, prepared.tools):
                self._session.log.tell(Info(text=warning))
        self._session.log.configure(Config(**dict(config)))
        self._is_prepared_ahead = True

    async def _prepare(self, *_: object) -> PreparedRun:
        """Prepare the run, unless `_configure` has just done that."""
        if not (self._is_prepared_ahead and self._prepared):
            self._prepared = await self._preparer.prepare(self.state)
        self._is_prepared_ahead = False
        return self._prepared

    def _leave(self) -> None:
        _in_a_run.discard(self.state)
        self._host.listener, self._is_prepared_ahead = None, False
        self._idle.set()


def _options(until: object) -> RunOptions:
    if not isinstance(until, str | None) or (until is not None and not until.strip()):
        raise UsageError("`until` is a shell command, as in until='pytest -q'.")
    return RunOptions(until=until and until.strip())


def _parent() -> RunningCall | None:
    """Return the tool call that this code runs in. A task that a tool left behind is in none."""
    call = running_call.get()
    return call if call and not call.is_over else None


def _check_arguments(
    agent: object, state: object, store: object, host: object, gate: object
) -> None:
    def lacks(given: object, *names: str) -> bool:
        return given is not None and (
            isinstance(given, type) or not all(hasattr(given, n) for n in names)
        )

    if not isinstance(agent, Agent):
        raise UsageError("A Runner takes an agent first: Runner(Agent(model=...)).")
    if not isinstance(state, State | None):
        raise UsageError("`state` is a State: runner.state, or store.load(session_id).")
    if lacks(store, "append", "events", "claim"):
        raise UsageError(
            "`store` is a store, not a path: store=SqliteStore(path), from tadka.store."
        )
    if lacks(host, "attended", "emit") or iscoroutinefunction(getattr(host, "emit", None)):
        raise UsageError(
            "`host` needs `attended`, `def emit` and `async def ask`, as ConsoleHost()."
        )
    if lacks(gate, "decide", "limits", "briefing"):
        raise UsageError("`permissions` is a gate: permissions=Permissions('auto').")


class _HostAndListener:
    """Passes each event to the user's host, and to the listener of `stream`."""

    def __init__(self, host: Host) -> None:
        self.listener: Callable[[Event], None] | None = None
        self.failure: Exception | None = None
        self._host = host

    @property
    def attended(self) -> bool:
        return self._host.attended

    def emit(self, event: Event) -> None:
        if self.listener:
            self.listener(event)
        try:
            self._host.emit(event)
        except Exception as error:  # The run must still be ended and stored. Its caller gets this.
            self.failure = self.failure or error

    async def ask(self, question: Question) -> Answer | None:
        return await self._host.ask(question) or (
            Answer(text="(no answer)") if question.kind == "ask" else Answer(option="deny")
        )
