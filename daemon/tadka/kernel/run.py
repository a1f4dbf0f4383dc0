"""A run: what a loop and its steps work on."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from tadka.kernel.ending import notice
from tadka.kernel.errors import UsageError
from tadka.kernel.jobs import Jobs
from tadka.kernel.log import Log
from tadka.kernel.provider import Provider
from tadka.kernel.seams import Gate
from tadka.kernel.state import OpenRun, State
from tadka.kernel.tool import Action, Tool, ToolContext
from tadka.kernel.workspace import Workspace
from tadka_protocol.events import Answer, Answered, Config, Event, MessageAdded, Question

Loop = Callable[["Run"], Awaitable[None]]


class Definition(Protocol):
    """What the kernel knows of an `Agent`."""

    @property
    def name(self) -> str: ...
    @property
    def instructions(self) -> str: ...
    @property
    def loop(self) -> Loop: ...
    @property
    def max_turns(self) -> int | None: ...
    @property
    def max_cost(self) -> float | None: ...


@dataclass(frozen=True)
class Setup:
    """An agent, fitted to a folder and an environment for one run."""

    agent: Definition
    config: Config
    """The model, the system prompt and the tool list, as the log is to have them."""
    provider: Provider
    tools: Mapping[str, Tool]
    workspace: Workspace
    gate: Gate | None
    size_effort: Loop
    """Records a `Sized` event."""
    briefing: Callable[[State], str]
    """What the model should know of its limits now."""
    around: Callable[[Run, str, Action], AbstractAsyncContextManager[None]] | None = None
    """Wraps each call that may change files."""


class Run:
    """One prompt being worked on."""

    def __init__(self, log: Log, record: OpenRun, setup: Setup, jobs: Jobs) -> None:
        self.id = record.id
        self.agent = setup.agent
        self.state = log.state
        self.log = log
        self.setup = setup
        self.so_far = record
        self.jobs = jobs

    @property
    def attended(self) -> bool:
        """Whether anybody can answer a question."""
        return self.log.host.attended and not self.so_far.started.unattended

    def record(self, event: Event) -> None:
        """Append an event of this run."""
        event.run_id = self.id
        self.log.record(event)

    def notify(self, text: str) -> None:
        """Tell the model something, as a notice that is not the user's words."""
        self.record(MessageAdded(message=notice(text)))

    def tell(self, event: Event) -> None:
        """Announce an event of this run without storing it."""
        event.run_id = self.id
        self.log.tell(event)

    async def ask(self, question: Question) -> None:
        """Put a question, unless it is already open, and wait until it is answered."""
        if question.question_id not in self.state.questions:
            self.record(question)
        answered = asyncio.ensure_future(
            self.log.until(lambda: question.question_id not in self.state.questions)
        )
        asked = asyncio.ensure_future(self.log.host.ask(question))
        try:
            await asyncio.wait([answered, asked], return_when=asyncio.FIRST_COMPLETED)
            if question.question_id in self.state.questions and (answer := asked.result()):
                self.log.record(accept(question, answer, self.setup.gate))
            await answered
        finally:
            answered.cancel()
            asked.cancel()


def tool_context(log: Log, jobs: Jobs, call_id: str, workspace: Workspace) -> ToolContext:
    def record(event: Event) -> None:
        event.run_id, event.call_id = log.state.run.id if log.state.run else None, call_id
        log.record(event)

    def output(text: str) -> None:
        log.stream("output", text, call_id)

    return ToolContext(call_id, log.state, workspace, output, record, log.artifact, jobs)


def accept(question: Question, answer: Answer, gate: Gate | None) -> Answered:
    """Check an answer to an open question, and return the event that closes it."""
    options = [option.id for option in question.options]
    in_words = question.kind == "ask" and answer.option is None and (answer.text or "").strip()
    if answer.option not in options and not in_words:
        ways = [f"one of the options {', '.join(options)}"] * bool(options)
        raise UsageError(
            f"Answer with {' or '.join(ways + ['`text`'] * (question.kind == 'ask'))}."
        )
    if answer.content is not None and question.diff is None:
        raise UsageError("This question proposes no file, so answer it without `content`.")
    if answer.option == "always" and question.rule and gate:
        gate.remember(question.rule)
    return Answered(
        run_id=question.run_id,
        call_id=question.call_id,
        question_id=question.question_id,
        option=answer.option,
        text=answer.text,
        content=answer.content,
    )
