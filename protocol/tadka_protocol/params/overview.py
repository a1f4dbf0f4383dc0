"""Looking across sessions: the list, the inbox and the board."""

from typing import Annotated, Literal

from pydantic import Field

from tadka_protocol.events import Question
from tadka_protocol.model import Maybe, Model, Open
from tadka_protocol.params.sessions import SessionInfo, SessionRef


class ListParams(Model):
    """Which sessions to list."""

    cwd: Maybe[str] = None
    """List only the sessions of this folder, and of the same one in its project's worktrees."""
    started_here: bool = False
    """Whether to list only those that work in `cwd` itself, or in a worktree made from there."""
    parent_session_id: Maybe[str] = None
    """List the sessions of this session's sub-agents, which are otherwise left out."""
    query: Maybe[str] = Field(default=None, max_length=1000)
    """List only sessions with all of these words (up to 20) in their prompts, replies or titles."""
    limit: int = Field(default=50, ge=1, le=1000)
    cursor: Maybe[str] = None
    """The `nextCursor` of the page before."""
    follow: Maybe[bool] = None
    """True to be sent `session/changed` from now on (within `cwd`, if given); false to stop."""


class Sessions(Model):
    """One page of sessions."""

    sessions: list[SessionInfo]
    """The sessions, with the most recently changed first."""
    next_cursor: Maybe[str] = None


class SessionChanged(SessionInfo):
    """A session that has changed or was deleted."""

    deleted: bool = False


class OverviewParams(Model):
    """Whose sessions to show."""

    cwd: Maybe[str] = None
    """Show only the sessions of this folder's project, in any of its folders and worktrees."""


class InboxQuestion(Question):
    """An open question, with what is needed to tell its session from the others."""

    id: str
    """A short name for the question, which stays the same while it is open."""
    session_title: str
    cwd: str
    branch: Maybe[str] = None
    """The branch of the session's worktree."""


class Inbox(Model):
    """The open questions of every session."""

    questions: list[InboxQuestion]
    """The questions, with the oldest first."""


class InboxAnswerParams(Model):
    """An answer as a user types it, to a question of any session."""

    id: str
    """The question's `id` in the inbox, or its `questionId`."""
    option: str
    """An option's id, or `text` to answer an `ask` in words alone."""
    text: str = ""
    """Words for the model. After `session` or `always`, the rule to add instead of the offered."""


class InboxAnswered(SessionRef):
    """The session and the run that go on after an answer."""

    run_id: Maybe[str] = None
    summary: str
    """What was answered, as plain text for a client to show."""


class BoardRow(SessionInfo):
    """A session, as the board shows it."""

    state: Annotated[
        Literal[
            "waiting",
            "failed",
            "limit",
            "interrupted",
            "running",
            "done",
            "cancelled",
            "merged",
            "discarded",
        ],
        Open(),
    ]
    """One word for how the session stands."""
    needs_user: bool
    """Whether it waits for an answer, or stopped before its work was done."""
    run_id: Maybe[str] = None
    """The open run. Send it with `session/cancel`, so that no later run is stopped instead."""
    branch: Maybe[str] = None
    step: str = ""
    """One line: the open question, what the session does now, or how its last run ended."""
    step_started_at: Maybe[float] = None
    """When the running call, check or request to the model began, in seconds since the epoch."""
    added: Maybe[int] = None
    """How many lines the session has added in all. It is left out, with `removed`, if unknown."""
    removed: Maybe[int] = None
    cost: Maybe[float] = None
    """What the session has cost, in US dollars. It is left out if unknown."""
    check: Maybe[Annotated[Literal["passed", "failed"], Open()]] = None
    """The outcome of the last run's check."""


class Board(Model):
    """The sessions that run, wait or have just ended."""

    sessions: list[BoardRow]
    """The sessions, with those that need the user first."""
    cells: dict[str, dict[str, str]] = Field(default_factory=dict)
    """Each row in words, by its session's id: one line of plain text under each of `STATE`,
    `TITLE`, `BRANCH`, `LINES`, `COST`, `CHECK` and `STEP`."""
