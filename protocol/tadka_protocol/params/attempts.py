"""Several attempts at one task."""

from pydantic import Field

from tadka_protocol.attempts import MAX_ATTEMPTS
from tadka_protocol.errors import RunError
from tadka_protocol.events import CheckResult
from tadka_protocol.model import Maybe, Model
from tadka_protocol.params.checks import CheckCommand
from tadka_protocol.params.prompts import MAX_ATTACHMENTS, Attachment
from tadka_protocol.params.sessions import NewParams, SessionRef


class AttemptsParams(NewParams):
    """The task to try, and the settings of each attempt's session. Their worktrees are named
    `NAME-1`, `NAME-2` and so on, after `worktree`."""

    count: int = Field(ge=1, le=MAX_ATTEMPTS)
    text: str
    """The prompt that each attempt gets."""
    until: CheckCommand
    """The check, which tells whether an attempt has worked."""
    unattended: bool = False
    max_turns: Maybe[int] = Field(default=None, ge=1)
    """The most replies of the model in each attempt."""
    max_cost: Maybe[float] = Field(default=None, ge=0, allow_inf_nan=False)
    """The budget of all the attempts together, in US dollars."""
    attachments: Maybe[list[Attachment]] = Field(default=None, max_length=MAX_ATTACHMENTS)
    typed: Maybe[str] = Field(default=None, max_length=200_000)


class AttemptsQuery(SessionRef):
    """Any of the attempts, or the session that started them."""

    wait: bool = False
    """Whether to reply only once they have all ended."""


class Attempt(Model):
    """How one attempt stands."""

    number: int
    session_id: str
    branch: str
    state: str
    """`running`, `waiting`, `passed`, `merged` or `discarded`; or else its run's status."""
    check: Maybe[CheckResult] = None
    error: Maybe[RunError] = None
    added: Maybe[int] = None
    """How many lines it has added. It is left out, with `removed`, if unknown."""
    removed: Maybe[int] = None
    cost: Maybe[float] = None
    """What it has cost, in US dollars. It is left out if unknown."""


class AttemptsReport(Model):
    """How a set of attempts stands."""

    attempts: list[Attempt]
    """Those whose sessions have not been deleted."""
    is_over: bool
    """Whether none of them has an open run."""
    best: Maybe[str] = None
    """The session of the best one that has passed, and is not merged yet."""
    summary: str
    """All of this as a table in plain text, with what to do next."""
    notes: Maybe[list[str]] = None
    """What to tell the user of how they started."""
