"""`Runner`: an agent, a state and a folder, as one conversation in your own process."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from weakref import WeakSet

from tadka.agent import Agent
from tadka.kernel.errors import Busy, ConfigError
from tadka.kernel.log import Log
from tadka.kernel.run import Setup
from tadka.kernel.seams import Gate, Headless, Host, Store
from tadka.kernel.session import Session
from tadka.kernel.state import State
from tadka.policy import Permissions
from tadka_protocol.events import (
    Answer,
    Config,
    Event,
    Question,
    RunFinished,
    RunOptions,
    RunResult,
)
from tadka_protocol.messages import Block

_in_a_run: WeakSet[State] = WeakSet()


class Runner:
    """Each `run` or `stream` goes on from the one before.

    Args:
        cwd: The folder that tools work in; by default the state's, else the current one.
        state: An earlier conversation to go on from.
        store: Where events are kept. By default nothing is.
        host: Hears events and answers questions. By default, what would ask is denied.
        permissions: The gate. By default every call passes.
    """

    def __init__(
        self,
        agent: Agent,
        cwd: str | os.PathLike[str] | None = None,
        state: State | None = None,
        store: Store | None = None,
        host: Host | None = None,
        permissions: Gate | None = None,
    ) -> None:
        self.agent = agent
        self.state = state or State()
        self.cwd = Path(cwd or self.state.config.cwd or ".").expanduser().resolve()
        if not self.cwd.is_dir():
            raise ConfigError(f"{self.cwd} is not a folder. Pass an existing one as cwd=.")
        self.permissions = permissions
        self._host = _Tee(host or Headless())
        self._exceptions: dict[str, BaseException] = {}
        self._streams: WeakSet[AsyncGenerator[Event]] = WeakSet()
        self._idle = asyncio.Event()
        self._setup: Setup
        self._gated: tuple[Gate, str] | None = None
        self._session = Session(
            Log(self.state, store, self._host),
            self._equipped,
            self._exceptions.__setitem__,
        )

    async def run(self, prompt: str = "", *, attachments: Sequence[Block] = ()) -> RunResult:
        """Run to the end, and say how it ended.

        A provider's failure is the status `failed`. An exception in your own tool, loop or host is
        raised here, once the run's calls are closed.
        """
        async with self._running(prompt, attachments) as run_id:
            return await self._session.wait(run_id)

    def stream(
        self, prompt: str = "", *, attachments: Sequence[Block] = ()
    ) -> AsyncGenerator[Event]:
        """Run, and yield each event up to `RunFinished`. Leaving it early cancels the run."""
        self._streams.add(stream := self._stream(prompt, attachments))
        return stream

    async def _stream(self, prompt: str, attachments: Sequence[Block]) -> AsyncGenerator[Event]:
        events: asyncio.Queue[Event] = asyncio.Queue()
        async with self._running(prompt, attachments, events.put_nowait) as run_id:
            while True:
                yield (event := await events.get())
                if isinstance(event, RunFinished) and event.run_id == run_id:
                    return

    async def cancel(self) -> None:
        """End the run, if one is open."""
        await self._session.cancel()

    @asynccontextmanager
    async def _running(
        self,
        prompt: str,
        attachments: Sequence[Block],
        listener: Callable[[Event], None] | None = None,
    ) -> AsyncIterator[str]:
        session, env = self._session, dict(os.environ)
        if self._host.listener and not self._streams:
            await self._idle.wait()  # A stream that was left with `break` is still being closed.
        if self.state in _in_a_run:
            raise Busy(
                "This conversation is in a run. Wait for it or `await runner.cancel()`; "
                "for conversations side by side, make a Runner for each, with a state of its own."
            )
        with ExitStack() as stack:
            _in_a_run.add(self.state)
            self._idle = asyncio.Event()
            stack.callback(self._leave)
            # A missing key is an exception from here, before anything is recorded.
            choice = await self.agent.choose(env)
            if store := session.log.store:
                stack.enter_context(store.claim(self.state.session_id))
                _reconcile(self.state, store)
            self._host.listener, self._host.failure = listener, None
            session.recover(keep_question=False)
            self._setup = self.agent.fit(choice, self.cwd, env, self.permissions, self.state.config)
            self._setup.config.effort = "auto" if self.agent.auto_thinking else self.agent.effort
            if bool(self.state.config.autonomous) != self.agent.autonomous:
                self._setup.config.autonomous = self.agent.autonomous
            if isinstance(gate := self.permissions, Permissions) and self._gated != (
                gate,
                gate.mode,
            ):
                # Only when it is new, since the approval of a plan changes the session's mode.
                self._gated = gate, gate.mode
                session.configure(Config(mode=gate.mode))
            session.configure(self._setup.config)
            run_id = session.prompt(prompt, RunOptions(), env, attachments=attachments)
            try:
                yield run_id
            finally:
                await session.cancel(run_id)
                await session.log.until(lambda: not session.working)
                await session.jobs.stop(ending="It was stopped, because its run ended")
        if error := self._exceptions.pop(run_id, None) or self._host.failure:
            raise error

    async def _equipped(self, *_: object) -> Setup:
        return self._setup

    def _leave(self) -> None:
        _in_a_run.discard(self.state)
        self._host.listener = None
        self._idle.set()


def _reconcile(state: State, store: Store) -> None:
    """Whichever of the two is behind gets the other's events."""
    stored = store.events(state.session_id, after=max(state.last_seq - 1, 0))
    if state.history and not stored:
        store.append(
            state.session_id, state.history[len(store.events(state.session_id)) :], state.artifacts
        )
    for event in stored[bool(state.history) :]:
        state.apply(event)


class _Tee:
    """The user's host, and beside it the listener of `stream`."""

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
