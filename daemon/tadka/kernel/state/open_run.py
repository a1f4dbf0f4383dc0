"""The parts of a state that last only while a run or a call is open."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from tadka_protocol.events import (
    Checked,
    FileChange,
    Finishing,
    RunStarted,
    Sized,
    ToolFinished,
    ToolStarted,
)
from tadka_protocol.messages import Message, ToolCall, Usage


@dataclass
class OpenRun:
    """A run that has started and not finished."""

    started: RunStarted
    turns: int = 0
    usage: Usage = field(default_factory=Usage)
    reply: Message | None = None
    sized: Sized | None = None
    wanted_rules: dict[str, None] = field(default_factory=dict)
    recent_turns: "deque[list[OpenCall]]" = field(default_factory=lambda: deque(maxlen=30))
    """The calls of each of the latest turns, which show whether the model is stuck."""
    has_acted: bool = False
    """Whether a write or a task has begun."""
    overflows: int = 0
    """How many requests in a row did not fit. The loop counts these, not an event."""
    finishing: Finishing | None = None
    stopped_by: str | None = None
    """The condition on which its loop returned. The loop sets this, not an event."""
    until: str = ""
    """Its check: the prompt's or else the session's, unless the user has set another since."""
    checking: "OpenCall | None" = None
    """The call that runs the check at this moment."""
    checked: Checked | None = None
    """The latest outcome of the check."""

    @property
    def id(self) -> str:
        return self.started.run_id or ""

    @property
    def answer(self) -> str:
        return self.finishing.summary if self.finishing else self.reply.text if self.reply else ""


@dataclass
class OpenCall:
    """A call that has no result yet, or any call of a program that is still running."""

    call: ToolCall
    started: ToolStarted | None = None
    result: ToolFinished | None = None
    changes: list[FileChange] | None = None
    """What it last did to files, where that is recorded."""
    inner: "dict[str, OpenCall]" = field(default_factory=dict)
    """The calls that it has made, if it is a program."""
    child: str | None = None
    """The session of the sub-agent that it started."""
    refs: dict[str, Any] = field(default_factory=dict)
    """The refs' values when it started, or when it ended once it has. A replay needs them."""
