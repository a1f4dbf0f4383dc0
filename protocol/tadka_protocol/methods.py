"""The requests and notifications of the protocol, with their params and results."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, Field

from tadka_protocol.attempts import MAX_ATTEMPTS
from tadka_protocol.diagnostics import Diagnostic
from tadka_protocol.errors import RunError
from tadka_protocol.events import (
    Answer,
    AnyEvent,
    ChangedFile,
    CheckResult,
    Delivery,
    Event,
    JobStarted,
    Question,
    Queued,
    RunResult,
    RunStatus,
    SessionStatus,
    Task,
    Worktree,
)
from tadka_protocol.messages import Image, Text, ToolSpec, Usage
from tadka_protocol.model import Maybe, Model, Open
from tadka_protocol.models import Effort, ModelInfo
from tadka_protocol.review import Changes, Comparison, ReviewResult

EffortSetting = Literal[Effort, "auto", "default"]
MAX_ATTACHMENTS = 20
MAX_COMMENT = 20_000


def _stripped_check(command: str) -> str:
    if command.isspace():  # As from variables that are not set. The run would pass unchecked.
        raise ValueError("the command is blank; give one such as 'make test'")
    return command.strip()


_Check = Annotated[str, Field(max_length=10_000), AfterValidator(_stripped_check)]


class Empty(Model):
    """An object with no fields."""


class SessionRef(Model):
    """The id of a session."""

    session_id: str


class SessionInfo(SessionRef):
    """A session, as a list shows it."""

    cwd: str
    title: str
    """The title: the start of the first prompt, unless it was changed. It is empty before any
    prompt."""
    model: str
    status: SessionStatus
    created_at: float
    updated_at: float
    prompted_at: Maybe[float] = None
    """When the session's last run started."""
    last_seq: int
    parent_session_id: Maybe[str] = None
    """The session that started this one, if this is a sub-agent's."""
    recorded: bool = True
    """False if the session is only in the daemon's memory, and not stored."""
    snippet: Maybe[str] = None
    """The text around a match, in the results of a search."""
    last_run: Maybe[RunStatus] = None
    """How the last run ended. It is left out while one is open, and before the first."""
    worktree: Maybe[Worktree] = None
    """The session's own worktree, which `cwd` is in."""


class NewParams(Model):
    """The folder and the settings of a new session."""

    cwd: str
    """The session's folder, as an absolute path."""
    worktree: Maybe[bool | str] = None
    """True, or a name, to work in a new git worktree of that folder, on the branch `tadka/NAME`."""
    model: Maybe[str] = None
    provider: Maybe[str] = None
    agent: Maybe[str] = None
    mode: Maybe[str] = None
    effort: Maybe[EffortSetting] = None
    allow: Maybe[list[str]] = None
    deny: Maybe[list[str]] = None
    add_dirs: Maybe[list[str]] = None
    """More folders that count as the workspace, as absolute paths."""
    autonomous: Maybe[bool] = None
    """Whether the agent asks up front, then works on until its tasks are done."""
    tools: Maybe[list[ToolSpec]] = None
    """Tools that this client lends. The client is sent `tool/call` for each call."""
    mcp_servers: Maybe[dict[str, dict[str, Any]]] = None
    """More MCP servers, as in the settings. They are not stored: give them at each attach."""
    deltas: bool = True
    """Whether to send this client `delta` events."""
    attach: bool = True
    """Whether to attach this client to the session. If not, the client can lend nothing."""
    needs_model: bool = False
    """Whether to refuse if no model is set up. Otherwise the session opens with an empty `model`,
    and takes one when it is named, or when a prompt's environment has one."""


class Created(SessionRef):
    """A new session."""

    worktree: Maybe[Worktree] = None
    notes: Maybe[list[str]] = None
    """What to tell the user of how it started, such as that uncommitted changes are not in it."""


class Deleted(Model):
    """What became of a deleted session's worktree, if it had one."""

    removed: Maybe[Worktree] = None
    leftover: Maybe[Worktree] = None
    """The worktree, if it is kept for its unmerged work and no session works there any more."""
    note: Maybe[str] = None
    """The same as plain text, for a client to show."""


class AttachParams(SessionRef):
    """The session to follow, and the event to start after."""

    after: int = Field(default=0, ge=0, lt=2**63)
    """The last `seq` that the client already has."""
    tools: Maybe[list[ToolSpec]] = None
    """Tools that this client lends. A new name or schema applies from the next run."""
    mcp_servers: Maybe[dict[str, dict[str, Any]]] = None
    """More MCP servers, as in the settings, for as long as this client is attached."""
    deltas: bool = True
    """Whether to send this client `delta` events."""


class Attached(Model):
    """How far the session's log went when the client attached."""

    last_seq: int


class FileAttachment(Model):
    """A text file, an image or a folder's listing, as the `read` tool gives it."""

    type: Literal["file"] = "file"
    path: str
    """The path, absolute or relative to the session's folder."""
    start_line: Maybe[int] = Field(default=None, ge=1)
    end_line: Maybe[int] = Field(default=None, ge=1)


Attachment = Annotated[Text | Image | FileAttachment, Field(discriminator="type")]


class PromptOptions(SessionRef):
    """The options that a prompt and a slash command share."""

    delivery: Delivery = "queue"
    """What to do if a run is open: `queue` waits for a run of its own, and `steer` joins the open
    run before its next model request."""
    unattended: bool = False
    """Whether nobody will answer questions. A call that needs approval is then denied."""
    prompt_id: Maybe[str] = Field(default=None, min_length=1, max_length=200)
    """The client's own id for this prompt. Sending the same id again starts nothing new."""
    max_turns: Maybe[int] = Field(default=None, ge=1)
    max_cost: Maybe[float] = Field(default=None, ge=0, allow_inf_nan=False)
    """The run's budget in US dollars. No request is made once the run has cost this much, or an
    unknown amount."""
    attachments: Maybe[list[Attachment]] = Field(default=None, max_length=MAX_ATTACHMENTS)
    """The files, texts and images (with their `data`) that follow the prompt's own text."""
    output_schema: Maybe[dict[str, Any]] = None
    """A JSON Schema that the answer must fit. The result's `output` is then that answer."""
    until: Maybe[_Check] = None
    """A command to run whenever the model stops. If it fails, the model gets its output and goes
    on. By default the session's own check is used, and an empty text is no check."""
    typed: Maybe[str] = Field(default=None, max_length=200_000)
    """The part of the text that the user typed. Each `@path` in it is attached."""
    viewing: Maybe[FileAttachment] = None
    """Where the user's cursor is. With `endLine` it is a selection, whose lines are attached."""


class PromptParams(PromptOptions):
    """A prompt, and how to run it."""

    text: str = ""
    """The prompt's text. If it is empty, the agent continues from where it stopped."""
    comments: bool = False
    """Whether to send the review's comments after the text. There must be some."""


class RunRef(Model):
    """The id of a run."""

    run_id: str


class AttemptsParams(NewParams):
    """The task to try, and the settings of each attempt's session. Their worktrees are named
    `NAME-1`, `NAME-2` and so on, after `worktree`."""

    count: int = Field(ge=1, le=MAX_ATTEMPTS)
    text: str
    """The prompt that each attempt gets."""
    until: _Check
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


class CompactParams(SessionRef):
    """The session to compact, and the focus of its summary."""

    focus: str = Field(default="", max_length=10_000)
    """What the summary must keep above all."""


class WaitParams(SessionRef, RunRef):
    """The run to wait for."""


class QuestionRef(SessionRef):
    """The id of a question, and of its session."""

    question_id: str


class AnswerParams(Answer, QuestionRef):
    """An answer, and the question that it is for."""


class Proposal(Model):
    """A file before and after the change that a question proposes.

    Both texts are whole, with LF and no BOM. To amend `after`, send it as the answer's `content`.
    """

    path: str
    before: Maybe[str] = None
    """The file's present text. It is left out for a new file."""
    after: str


class CancelParams(SessionRef):
    """The run to cancel."""

    run_id: Maybe[str] = None
    """The only run to cancel, whether it is open or still in the queue. By default, the open
    run."""


class Cancelled(Model):
    """The outcome of a cancel."""

    cancelled: bool
    """False when there was nothing to cancel."""


class WithdrawParams(SessionRef):
    """The waiting prompt to take back."""

    prompt_id: str


class SessionDetails(SessionInfo):
    """A session as it is now, with its settings and all that is open in it."""

    agent: str
    provider: str
    mode: str
    effort: Maybe[str] = None
    allow: list[str]
    deny: list[str]
    add_dirs: list[str] = Field(default_factory=list)
    autonomous: bool = False
    until: Maybe[str] = None
    """The check of each run whose prompt names none."""
    plan: Maybe[str] = None
    """The plan that the user approved."""
    run_id: Maybe[str] = None
    """The open run."""
    questions: list[Question]
    queue: list[Queued]
    """The prompts that wait. While the status is `idle`, they are held until the next prompt."""
    usage: Usage
    tasks: list[Task]
    jobs: list[JobStarted]
    """The jobs that are running."""
    tools: list[str] = Field(default_factory=list)
    """The names of the agent's own tools, deferred or not."""
    subagents: list[str] = Field(default_factory=list)
    mcp_servers: list[str] = Field(default_factory=list)
    read_only: Maybe[str] = None
    """Why the session can't run, if it can't."""


class ContextUse(Model):
    """How full the model's context window is."""

    tokens: int
    """About how many tokens the next request takes."""
    window: Maybe[int] = None


class FilesParams(SessionRef):
    """The `@` mention to complete."""

    query: str = Field(default="", max_length=1000)
    """Part of a path. A query that ends in `/` lists that folder."""


class Files(Model):
    """The paths that complete an `@` mention."""

    paths: list[str]
    """The best 50 matches, relative to the session's folder. A folder's path ends in `/`."""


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


class HistoryParams(SessionRef):
    """Which page of a session's events to read."""

    before: Maybe[int] = Field(default=None, ge=1)
    """Read only events with a lower `seq` than this. By default, read from the end."""
    limit: int = Field(default=200, ge=1, le=1000)


class History(Model):
    """One page of a session's stored events."""

    events: list[AnyEvent]
    """The events, oldest first. A page stops early at about 4 MB."""
    has_more: bool


class ArtifactParams(SessionRef):
    """The artifact to read."""

    artifact_id: str


class ArtifactContent(Model):
    """The content of an artifact, such as an image or a long result."""

    media_type: str
    data: str
    """The artifact's bytes, in base64."""


class ForkParams(SessionRef):
    """The session to copy, and how much of it."""

    at: Maybe[int] = Field(default=None, ge=0)
    """The last `seq` to keep. By default, every event is kept."""
    worktree: Maybe[bool | str] = None
    """True, or a name, to give the copy a new git worktree, with the files as they were at `at`."""


class RewindParams(SessionRef):
    """How far to rewind a session, and what to take back."""

    at: int = Field(ge=0)
    """The last `seq` to keep. 0 is the start."""
    files: bool = True
    conversation: bool = True
    dry_run: bool = False
    """Whether only to report what would be done."""
    plan: Maybe[str] = None
    """The `plan` of the dry run that the user agreed to. If more has happened since, nothing is
    done."""
    keep: list[str] = Field(default_factory=list)
    """Files or folders to leave alone. One that names no changed file is an error."""


class RewindResult(Model):
    """What a rewind did to files, or what it would do in a dry run."""

    restored: list[str] = Field(default_factory=list)
    """The paths that are put back as they were."""
    removed: list[str] = Field(default_factory=list)
    """The paths in `restored` that are removed, because they were not there before."""
    inferred: list[str] = Field(default_factory=list)
    """The paths in `restored` that changed while a command ran."""
    conflicts: list[str] = Field(default_factory=list)
    """The paths that the session changed, and that are left alone."""
    reasons: dict[str, str] = Field(default_factory=dict)
    """Why each path in `conflicts` is left alone."""
    notes: list[str] = Field(default_factory=list)
    """Anything else that the rewind can't undo."""
    show_first: bool = False
    """True if the user should see the list first, as it may hold something unexpected."""
    plan: str = ""
    """The id of this list of changes, to send back as `plan` after a dry run."""
    git: Maybe[list[str]] = None
    """A line for each branch, tag or stash that is put back. Those left alone are in `notes`."""


class ChangesParams(SessionRef):
    """The session whose changes to list."""

    paths: Maybe[list[str]] = None
    """The only files to list, and to give comments for: absolute, or from the session's folder.
    One with nothing to review is left out."""


class CompareParams(SessionRef):
    """The file to compare."""

    path: str


class ReviewParams(SessionRef):
    """What to keep or revert. With neither `paths` nor `hunks`, it is everything that waits. A path
    or an id that names nothing is an error, and nothing is done."""

    paths: Maybe[list[str]] = None
    """Files, folders or patterns: absolute, or from the session's folder."""
    hunks: Maybe[list[str]] = None
    """The ids of hunks."""


class CommentParams(SessionRef):
    """A comment, and what it is on: lines of a file, a hunk, or the place of an earlier comment."""

    text: str = Field(max_length=MAX_COMMENT)
    """The comment. An empty text deletes the comment `commentId`."""
    path: Maybe[str] = None
    start_line: Maybe[int] = Field(default=None, ge=1)
    end_line: Maybe[int] = Field(default=None, ge=1)
    hunk_id: Maybe[str] = None
    comment_id: Maybe[str] = None
    """The comment to reword or delete."""


class CommentRef(Model):
    """The id of a comment."""

    comment_id: str


class CommitParams(SessionRef):
    """The session whose changes to commit."""

    message: Maybe[str] = Field(default=None, max_length=100_000)
    """The commit's message. By default, the session's title."""
    no_verify: bool = False
    """Whether to skip the repository's git hooks."""


class CommitResult(Model):
    """The commit that was made."""

    commit: str
    summary: str
    """What was done, as plain text for a client to show."""
    files: list[ChangedFile] = Field(default_factory=list)
    """The files that the commit changes, by their paths from the top of the repository."""


class MergeParams(SessionRef):
    """The session whose work to bring back."""

    name: Maybe[str] = Field(default=None, max_length=300)
    """Merge the branch `tadka/NAME` into the session's own branch instead."""
    dry_run: bool = False
    """Whether only to report what would be done."""
    message: Maybe[str] = Field(default=None, max_length=100_000)
    """The message for the work that is not committed yet. By default, the session's title."""
    plan: Maybe[str] = None
    """The `plan` of the dry run that the user agreed to. If the work has changed since, nothing is
    done."""
    no_verify: bool = False
    """Whether to skip the repository's git hooks."""


class MergeResult(Model):
    """What a merge did, or what it would do in a dry run."""

    branch: str
    """The branch that the work goes to."""
    summary: str
    """All of this as plain text, for a client to show."""
    files: list[ChangedFile] = Field(default_factory=list)
    """The files that the work changes, by their paths from the top of the repository."""
    conflicts: list[str] = Field(default_factory=list)
    """The paths that are in the way. If there are any, the user's checkout is untouched."""
    reasons: dict[str, str] = Field(default_factory=dict)
    """Why each path in `conflicts` is in the way."""
    commit: Maybe[str] = None
    """The commit that the branch is now at, if it moved."""
    plan: str = ""
    """The id of this work, to send back as `plan` after a dry run. It is empty if there is
    nothing to merge."""


class DiscardParams(SessionRef):
    """The session whose work to drop."""

    dry_run: bool = False
    """Whether only to report what would be lost."""
    plan: Maybe[str] = None
    """The `plan` of the dry run that the user agreed to. If the work has changed since, nothing is
    done."""
    remove: bool = False
    """Whether then to remove the worktree and its branch. The session makes them again if it goes
    on."""


class DiscardResult(Model):
    """What was dropped, or what would be in a dry run."""

    summary: str
    """All of this as plain text, for a client to show."""
    files: list[ChangedFile] = Field(default_factory=list)
    plan: str = ""
    """The id of this work, to send back as `plan` after a dry run. It is empty if there is
    nothing to drop."""


class ConfigureParams(SessionRef):
    """The settings to change. Those that are left out stay as they are."""

    agent: Maybe[str] = None
    """The agent to go on with, from the next model request."""
    model: Maybe[str] = None
    """The model to use. Like `provider`, it applies from the next run."""
    provider: Maybe[str] = None
    mode: Maybe[str] = None
    """The permission mode. Like the rules, it applies from the next tool call."""
    effort: Maybe[EffortSetting] = None
    """How hard the model thinks. With `auto`, a fast model picks a level for each prompt; `default`
    leaves it to the model."""
    title: Maybe[str] = Field(default=None, min_length=1, max_length=200)
    allow: Maybe[list[str]] = None
    """The session's own allow rules, in place of the present ones."""
    deny: Maybe[list[str]] = None
    """The session's own deny rules, in place of the present ones."""
    add_dirs: Maybe[list[str]] = None
    """The session's added folders, in place of the present ones."""
    autonomous: Maybe[bool] = None
    until: Maybe[_Check] = None
    """The check of the open run, and of each later one whose prompt names none. An empty text
    takes it away."""


class ExportParams(SessionRef):
    """The session to export, and where to write it."""

    path: str
    """An absolute path on the daemon's machine: a new or empty folder, or a new `.md` file."""


class Markdown(Model):
    """A session as a Markdown document."""

    text: str


class ImportParams(Model):
    """The exported session to add."""

    path: str
    """A folder that `session/export` wrote, as an absolute path."""
    cwd: Maybe[str] = None
    """The folder to work in from now on, if it is not the one that the session had."""


class Imported(SessionRef):
    """The session that an import added, with any warnings."""

    warnings: list[str]


class CommandInfo(Model):
    """A slash command, as `/help` lists it."""

    name: str
    """The command's name, without the slash."""
    usage: str
    description: str


class Commands(Model):
    """The slash commands of a session."""

    commands: list[CommandInfo]


class CommandParams(PromptOptions):
    """The slash command to run. If it sends a prompt, the prompt options apply to that."""

    name: str
    """The command's name, or the whole line as it was typed, such as `/fork 2`."""
    arguments: str = ""


class CommandResult(Model):
    """The outcome of a slash command."""

    text: str = ""
    """The text to show to the user."""
    is_table: Maybe[bool] = None
    """True if the text has columns, and so needs its lines kept and a font of fixed width."""
    session_id: Maybe[str] = None
    """A session that the client should move to."""
    run_id: Maybe[str] = None
    """The run that the command started."""
    confirm: Maybe[str] = None
    """A command line to send if the user agrees to `text`."""
    failed: Maybe[bool] = None
    """True if the user's own shell command did not succeed."""
    review: Maybe[list[str]] = None
    """The paths to review, if the command asks for a review. A client that can walk through their
    hunks does that, and leaves out `text`."""
    attempts: Maybe[AttemptsReport] = None
    """The attempts that the command started. An `info` event brings their report when they end."""


class ModelListParams(Model):
    """Whose models to list."""

    provider: Maybe[str] = None
    """The only provider to ask. By default, all that are set up are asked."""
    cwd: Maybe[str] = None
    """The folder whose settings apply, beside the home's."""


class Models(Model):
    """List the providers' models."""

    models: list[ModelInfo]
    problems: dict[str, str]
    """Why a provider listed no models, by the provider's name."""


class DaemonStatus(Model):
    """The daemon's process, version and load."""

    pid: int
    socket: Maybe[str] = None
    """The path of the daemon's socket. A private daemon has none."""
    version: str
    protocol: int
    clients: int
    """The number of connections other than the caller's."""
    runs: int
    """The number of runs that are at work, or waiting for an answer."""
    tasks: int = 0
    """The number of tasks in the daemon's event loop, for finding leaks."""
    outdated: Maybe[bool] = None
    """Whether the copy of Tadka that it runs was removed or changed since it started."""


class StopParams(Model):
    """The condition for stopping the daemon."""

    if_idle: bool = False
    """Whether to fail with `BUSY` if there is a run, another client or an unrecorded session.

    Other clients do not keep a daemon that is `outdated`.
    """


class Environment(Model):
    """The environment that a client's runs use."""

    env: dict[str, str]
    umask: Maybe[int] = Field(default=None, ge=0, le=0o777)
    """The umask for the files that this client's runs create. By default, the daemon's."""


class ToolCallParams(SessionRef):
    """A call of a tool that the client lent."""

    call_id: str
    name: str
    args: dict[str, Any]


class ToolCallResult(Model):
    """The result of a tool that the client lent."""

    text: str
    is_error: bool = False
    images: list[Image] = Field(default_factory=list)


class DocumentRef(Model):
    """The URI of a document in the editor."""

    uri: str


class Diagnostics(DocumentRef):
    """The problems that an editor has found in one file."""

    diagnostics: list[Diagnostic]
    """All of the file's diagnostics. They replace its earlier ones."""


class Request(Model):
    """The argument of the command `tadka.prompt`, which a code action names."""

    text: str
    attachment: FileAttachment


P = TypeVar("P", bound=Model)
R = TypeVar("R", bound=Model)


@dataclass(frozen=True)
class Method(Generic[P, R]):
    """A request of the protocol. Its `summary` is its description in the reference."""

    name: str
    params: type[P]
    result: type[R]
    summary: str


NEW = Method("session/new", NewParams, Created, "Make a session, and attach the caller.")
ATTACH = Method(
    "session/attach",
    AttachParams,
    Attached,
    "Follow a session. Stored events after `after` come before the reply; the text streamed so far "
    "and live events follow it.",
)
DETACH = Method(
    "session/detach", SessionRef, Empty, "Stop this client's events and take back its tools."
)
PROMPT = Method("session/prompt", PromptParams, RunRef, "Store a prompt, and get its run's id.")
WAIT = Method("run/wait", WaitParams, RunResult, "Wait for a run to end, and get its result.")
ANSWER = Method("session/answer", AnswerParams, Empty, "Answer a question. The first answer wins.")
PROPOSAL = Method(
    "session/proposal", QuestionRef, Proposal, "Get a question's file, before and after its change."
)
CANCEL = Method(
    "session/cancel", CancelParams, Cancelled, "End a run. The next prompt in the queue starts."
)
WITHDRAW = Method("session/withdraw", WithdrawParams, Empty, "Take back a prompt that waits.")
GET = Method("session/get", SessionRef, SessionDetails, "Get the session as it is now.")
CONTEXT = Method("session/context", SessionRef, ContextUse, "Get how full the model's window is.")
FILES = Method("session/files", FilesParams, Files, "List the paths that complete an `@` mention.")
LIST = Method("session/list", ListParams, Sessions, "List or search the sessions.")
INBOX = Method("inbox/list", OverviewParams, Inbox, "List the open questions of every session.")
INBOX_ANSWER = Method(
    "inbox/answer", InboxAnswerParams, InboxAnswered, "Answer a question by its id in the inbox."
)
BOARD = Method(
    "board/list", OverviewParams, Board, "List the sessions that run, wait or have just ended."
)
HISTORY = Method("session/history", HistoryParams, History, "Read stored events, paging backwards.")
ARTIFACT = Method("artifact/read", ArtifactParams, ArtifactContent, "Read an artifact's content.")
FORK = Method(
    "session/fork", ForkParams, Created, "Copy a session, with no open call, question or queue."
)
REWIND = Method(
    "session/rewind",
    RewindParams,
    RewindResult,
    "Take the files and the conversation back to an event.",
)
CHANGES = Method(
    "session/changes", ChangesParams, Changes, "List the files and hunks that wait for review."
)
COMPARE = Method(
    "session/compare", CompareParams, Comparison, "Get a file without its waiting hunks, and with."
)
KEEP = Method("session/keep", ReviewParams, ReviewResult, "Accept hunks, which leave the review.")
REVERT = Method("session/revert", ReviewParams, ReviewResult, "Take hunks out of their files.")
UNDO_REVIEW = Method(
    "session/undoReview", SessionRef, ReviewResult, "Take back the latest keep or revert."
)
COMMENT = Method(
    "session/comment", CommentParams, CommentRef, "Add, reword or delete a comment of the review."
)
COMMIT = Method(
    "session/commit", CommitParams, CommitResult, "Commit what the session changed, and no more."
)
MERGE = Method(
    "session/merge", MergeParams, MergeResult, "Bring a worktree's work into the branch it left."
)
DISCARD = Method("session/discard", DiscardParams, DiscardResult, "Drop a worktree's work.")
ATTEMPTS_START = Method(
    "attempts/start", AttemptsParams, AttemptsReport, "Try a task in several worktrees at once."
)
ATTEMPTS_GET = Method(
    "attempts/get", AttemptsQuery, AttemptsReport, "Report on attempts, and name the best."
)
ATTEMPTS_CANCEL = Method(
    "attempts/cancel", SessionRef, AttemptsReport, "Cancel every attempt's run, and keep the work."
)
COMPACT = Method(
    "session/compact", CompactParams, RunRef, "Summarize the conversation's start, in a queued run."
)
CONFIGURE = Method("session/configure", ConfigureParams, Empty, "Change a session's settings.")
DELETE = Method(
    "session/delete", SessionRef, Deleted, "Cancel a session's runs, and delete it for good."
)
EXPORT = Method("session/export", ExportParams, Empty, "Write a session to a folder.")
MARKDOWN = Method("session/markdown", SessionRef, Markdown, "Get a session as Markdown.")
IMPORT = Method(
    "session/import", ImportParams, Imported, "Add an exported session; its id is kept if free."
)
COMMAND_LIST = Method("command/list", SessionRef, Commands, "List the session's slash commands.")
COMMAND_RUN = Method("command/run", CommandParams, CommandResult, "Run a slash command.")
MODEL_LIST = Method("model/list", ModelListParams, Models, "List the providers' models.")
STATUS = Method(
    "daemon/status", Empty, DaemonStatus, "Describe the daemon. This needs no handshake."
)
STOP = Method("daemon/stop", StopParams, Empty, "Stop the daemon. This needs no handshake.")

REQUESTS: list[Method[Any, Any]] = [
    *(NEW, ATTACH, DETACH, PROMPT, WAIT, ANSWER, CANCEL, WITHDRAW, GET, LIST, HISTORY, ARTIFACT),
    *(FORK, REWIND, CONFIGURE, DELETE, EXPORT, MARKDOWN, IMPORT, COMMAND_LIST, COMMAND_RUN),
    *(COMPACT, CONTEXT, FILES, PROPOSAL, MODEL_LIST, STATUS, STOP),
    *(INBOX, INBOX_ANSWER, BOARD, COMMIT, MERGE, DISCARD),
    *(ATTEMPTS_START, ATTEMPTS_GET, ATTEMPTS_CANCEL),
    *(CHANGES, COMPARE, KEEP, REVERT, UNDO_REVIEW, COMMENT),
]
"""The requests that a client may send to the daemon."""

TOOL_CALL = Method("tool/call", ToolCallParams, ToolCallResult, "Run a tool that the client lent.")
SAVE = Method("editor/save", DocumentRef, Empty, "Save a buffer. The user has agreed.")
CLIENT_REQUESTS: list[Method[Any, Any]] = [TOOL_CALL, SAVE]
"""The requests that the daemon may send to a client."""

ENVIRONMENT = "client/environment"
EVENT = "session/event"
CHANGED = "session/changed"
STOPPING = "daemon/stopping"
DIAGNOSTICS = "editor/diagnostics"
RELOAD = "editor/reload"


@dataclass(frozen=True)
class Notification:
    """A notification of the protocol. Its `summary` is its description in the reference."""

    name: str
    sender: Literal["client", "daemon"]
    params: type[Model]
    summary: str


NOTIFICATIONS = [
    Notification(ENVIRONMENT, "client", Environment, "Set the variables for this client's runs."),
    Notification(EVENT, "daemon", Event, "Something happened in an attached session."),
    Notification(CHANGED, "daemon", SessionChanged, "A followed session changed, or was deleted."),
    Notification(STOPPING, "daemon", Empty, "The daemon ends on purpose: don't restart it."),
    Notification(
        DIAGNOSTICS, "client", Diagnostics, "The editor's diagnostics for a file changed."
    ),
    Notification(RELOAD, "daemon", DocumentRef, "The agent wrote this saved buffer's file."),
]
