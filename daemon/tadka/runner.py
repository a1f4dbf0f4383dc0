"""`Runner`: an agent, a state and a folder, as one conversation in your own process."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from tadka.agent import Agent
from tadka.kernel.errors import Busy, ConfigError
from tadka.kernel.log import Log
from tadka.kernel.seams import Gate, Headless, Host, Store
from tadka.kernel.session import Session
from tadka.kernel.state import State
from tadka_protocol.events import Answer, Event, Question, RunFinished, RunOptions, RunResult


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
        self._session = Session(
            Log(self.state, store, self._host),
            lambda _, env: self.agent.fit(self.cwd, env, self.permissions, self.state.config),
            self._exceptions.__setitem__,
        )

    async def run(self, prompt: str = "") -> RunResult:
        """Run to the end, and say how it ended.

        A provider's failure is the status `failed`. An exception in your own tool or loop is
        raised here, once the run's calls are closed.
        """
        async with self._running(prompt) as run_id:
            return await self._session.wait(run_id)

    async def stream(self, prompt: str = "") -> AsyncGenerator[Event]:
        """Run, and yield each event up to `RunFinished`. Closing this early cancels the run."""
        events: asyncio.Queue[Event] = asyncio.Queue()
        async with self._running(prompt, events.put_nowait) as run_id:
            while True:
                yield (event := await events.get())
                if isinstance(event, RunFinished) and event.run_id == run_id:
                    return

    async def cancel(self) -> None:
        """End the run, if one is open."""
        await self._session.cancel()

    @asynccontextmanager
    async def _running(
        self, prompt: str, listener: Callable[[Event], None] | None = None
    ) -> AsyncIterator[str]:
        session, env = self._session, dict(os.environ)
        if session.working:
            raise Busy(
                "This Runner is in a run. Wait for it or `await runner.cancel()`; "
                "for conversations side by side, make a Runner for each."
            )
        # Fitting now turns a missing key into an exception, before anything is recorded.
        setup = self.agent.fit(self.cwd, env, self.permissions, self.state.config)
        with ExitStack() as stack:
            if store := session.log.store:
                stack.enter_context(store.claim(self.state.session_id))
                for event in store.events(self.state.session_id, after=self.state.last_seq):
                    self.state.apply(event)
            self._host.listener = listener
            session.recover(keep_question=False)
            session.configure(setup.config)
            run_id = session.prompt(prompt, RunOptions(), env)
            try:
                yield run_id
            finally:
                await session.cancel(run_id)
                await session.log.until(lambda: not session.working)
        if error := self._exceptions.pop(run_id, None):
            raise error


class _Tee:
    """The user's host, and beside it the listener of `stream`."""

    def __init__(self, host: Host) -> None:
        self.listener: Callable[[Event], None] | None = None
        self._host = host

    @property
    def attended(self) -> bool:
        return self._host.attended

    def emit(self, event: Event) -> None:
        if self.listener:
            self.listener(event)
        self._host.emit(event)

    async def ask(self, question: Question) -> Answer | None:
        return await self._host.ask(question) or Answer(option="deny")
