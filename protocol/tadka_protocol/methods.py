"""The requests and notifications of the protocol, with their params and results."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import Field

from tadka_protocol.diagnostics import Diagnostic
from tadka_protocol.events import (
    Answer,
    AnyEvent,
    Delivery,
    Event,
    JobStarted,
    Question,
    Queued,
    RunResult,
    SessionStatus,
    Task,
)
from tadka_protocol.messages import Image, Text, ToolSpec, Usage
from tadka_protocol.model import Maybe, Model
from tadka_protocol.models import Effort, ModelInfo

EffortSetting = Literal[Effort, "auto", "default"]
MAX_ATTACHMENTS = 20


class Empty(Model):
    """No fields."""


class SessionRef(Model):
    """Names a session."""

    session_id: str


class SessionInfo(SessionRef):
    """A session, as a list shows it."""

    cwd: str
    title: str
    """The first prompt, cut, unless it was changed. Empty before any prompt."""
    model: str
    status: SessionStatus
    created_at: float
    updated_at: float
    prompted_at: Maybe[float] = None
    """When its last run started."""
    last_seq: int
    parent_session_id: Maybe[str] = None
    """Of a sub-agent's session."""
    recorded: bool = True
    """False when it lives in the daemon's memory only."""
    snippet: Maybe[str] = None
    """In a search, the text around a match."""


class NewParams(Model):
    cwd: str
    """The session's folder, as an absolute path."""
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
    tools: Maybe[list[ToolSpec]] = None
    """Tools that this client lends. It is sent `tool/call` for each call."""
    mcp_servers: Maybe[dict[str, dict[str, Any]]] = None
    """More MCP servers, as in the settings. They are not stored: give them at each attach."""
    deltas: bool = True
    """False to be sent no `delta` events."""
    attach: bool = True
    """False to make the session without attaching to it. Then nothing can be lent."""


class AttachParams(SessionRef):
    after: int = Field(default=0, ge=0, lt=2**63)
    """The last `seq` that the client already has."""
    tools: Maybe[list[ToolSpec]] = None
    """Tools that this client lends. A new name or schema holds from the next run."""
    mcp_servers: Maybe[dict[str, dict[str, Any]]] = None
    """More MCP servers, as in the settings, for as long as this client is attached."""
    deltas: bool = True
    """False to be sent no `delta` events."""


class Attached(Model):
    last_seq: int


class FileAttachment(Model):
    """A text file, an image or a folder's listing, as the `read` tool gives it."""

    type: Literal["file"] = "file"
    path: str
    """Absolute, or relative to the session's folder."""
    start_line: Maybe[int] = Field(default=None, ge=1)
    end_line: Maybe[int] = Field(default=None, ge=1)


Attachment = Annotated[Text | Image | FileAttachment, Field(discriminator="type")]


class PromptOptions(SessionRef):
    delivery: Delivery = "queue"
    """While a run is open: wait for a run of its own, or join that run before its next request."""
    unattended: bool = False
    """Deny what would ask."""
    prompt_id: Maybe[str] = Field(default=None, min_length=1, max_length=200)
    """The client's own name for this prompt. Sending it again starts nothing new."""
    max_turns: Maybe[int] = Field(default=None, ge=1)
    max_cost: Maybe[float] = Field(default=None, ge=0, allow_inf_nan=False)
    """US dollars. No request is made once the run has cost this much, or an unknown amount."""
    attachments: Maybe[list[Attachment]] = Field(default=None, max_length=MAX_ATTACHMENTS)
    """Files, images with their `data`, and texts, that follow the prompt's own text."""
    output_schema: Maybe[dict[str, Any]] = None
    """A JSON Schema that the answer must fit. The result's `output` is then that answer."""
    typed: Maybe[str] = Field(default=None, max_length=200_000)
    """The part of the text that the user typed. Each `@path` in it is attached."""
    viewing: Maybe[FileAttachment] = None
    """Where the user's cursor is. With `endLine` it is a selection, whose lines are attached."""


class PromptParams(PromptOptions):
    text: str = ""
    """With no text, the agent continues from where it stopped."""


class RunRef(Model):
    run_id: str


class CompactParams(SessionRef):
    focus: str = Field(default="", max_length=10_000)
    """What the summary must keep above all."""


class WaitParams(SessionRef, RunRef):
    pass


class QuestionRef(SessionRef):
    question_id: str


class AnswerParams(Answer, QuestionRef):
    pass


class Proposal(Model):
    """Both texts are whole, with LF and no BOM. An amended `after` is an answer's `content`."""

    path: str
    before: Maybe[str] = None
    """Left out for a new file."""
    after: str


class CancelParams(SessionRef):
    run_id: Maybe[str] = None
    """Cancel only this run, whether open or still in the queue. By default, the open run."""


class Cancelled(Model):
    cancelled: bool
    """False when there was nothing to cancel."""


class WithdrawParams(SessionRef):
    prompt_id: str


class SessionDetails(SessionInfo):
    agent: str
    provider: str
    mode: str
    effort: Maybe[str] = None
    allow: list[str]
    deny: list[str]
    add_dirs: list[str] = Field(default_factory=list)
    autonomous: bool = False
    plan: Maybe[str] = None
    """The plan that the user approved."""
    run_id: Maybe[str] = None
    """The open run."""
    questions: list[Question]
    queue: list[Queued]
    """If it has prompts while the status is `idle`, they are held until the next prompt."""
    usage: Usage
    tasks: list[Task]
    jobs: list[JobStarted]
    """Those that are running."""
    tools: list[str] = Field(default_factory=list)
    """The agent's own, deferred or not."""
    subagents: list[str] = Field(default_factory=list)
    mcp_servers: list[str] = Field(default_factory=list)
    read_only: Maybe[str] = None
    """Why the session can't run, if it can't."""


class ContextUse(Model):
    tokens: int
    """About how many the next request takes."""
    window: Maybe[int] = None


class FilesParams(SessionRef):
    query: str = Field(default="", max_length=1000)
    """Part of a path. One that ends in `/` lists that folder."""


class Files(Model):
    paths: list[str]
    """The best 50, from the session's folder. A folder's ends in `/`."""


class ListParams(Model):
    cwd: Maybe[str] = None
    """Only the sessions of this folder."""
    parent_session_id: Maybe[str] = None
    """The sessions of this one's sub-agents, which are otherwise left out."""
    query: Maybe[str] = Field(default=None, max_length=1000)
    """Only sessions with all of these words (up to 20) in their prompts, replies or titles."""
    limit: int = Field(default=50, ge=1, le=1000)
    cursor: Maybe[str] = None
    """The `nextCursor` of the page before."""
    follow: Maybe[bool] = None
    """True to be sent `session/changed` from now on (within `cwd`, if given); false to stop."""


class Sessions(Model):
    sessions: list[SessionInfo]
    """The most recently changed first."""
    next_cursor: Maybe[str] = None


class SessionChanged(SessionInfo):
    deleted: bool = False


class HistoryParams(SessionRef):
    before: Maybe[int] = Field(default=None, ge=1)
    """Only events with a lower `seq`. By default, from the end."""
    limit: int = Field(default=200, ge=1, le=1000)


class History(Model):
    events: list[AnyEvent]
    """Oldest first. A page stops early at about 4 MB."""
    has_more: bool


class ArtifactParams(SessionRef):
    artifact_id: str


class ArtifactContent(Model):
    media_type: str
    data: str
    """Base64."""


class ForkParams(SessionRef):
    at: Maybe[int] = Field(default=None, ge=0)
    """The last `seq` to keep. By default, all."""


class RewindParams(SessionRef):
    at: int = Field(ge=0)
    """The last `seq` to keep. 0 is the start."""
    files: bool = True
    conversation: bool = True
    dry_run: bool = False
    """Only say what would be done."""
    plan: Maybe[str] = None
    """From the dry run that the user agreed to. If more has happened since, nothing is done."""
    keep: list[str] = Field(default_factory=list)
    """Paths to leave alone."""


class RewindResult(Model):
    restored: list[str] = Field(default_factory=list)
    """The paths that are put back as they were."""
    removed: list[str] = Field(default_factory=list)
    """Those of them that were not there before."""
    inferred: list[str] = Field(default_factory=list)
    """Those of them that changed while a command ran."""
    conflicts: list[str] = Field(default_factory=list)
    """The paths that the session changed, and that are left alone."""
    reasons: dict[str, str] = Field(default_factory=dict)
    """Why, for each conflict."""
    notes: list[str] = Field(default_factory=list)
    """What else the rewind can't cover."""
    show_first: bool = False
    """The list may hold something that the user doesn't expect."""
    plan: str = ""


class ConfigureParams(SessionRef):
    agent: Maybe[str] = None
    """It holds from the next model request."""
    model: Maybe[str] = None
    """With `provider`, it holds from the next run."""
    provider: Maybe[str] = None
    mode: Maybe[str] = None
    """Like the rules, it holds from the next tool call."""
    effort: Maybe[EffortSetting] = None
    """`auto` has a fast model size it for each prompt, and `default` leaves it to the model."""
    title: Maybe[str] = Field(default=None, min_length=1, max_length=200)
    allow: Maybe[list[str]] = None
    """Replaces the session's own allow rules."""
    deny: Maybe[list[str]] = None
    """Replaces the session's own deny rules."""
    add_dirs: Maybe[list[str]] = None
    """Replaces the session's added folders."""
    autonomous: Maybe[bool] = None


class ExportParams(SessionRef):
    path: str
    """An absolute path on the daemon's machine: a new or empty folder, or a new `.md` file."""


class Markdown(Model):
    text: str


class ImportParams(Model):
    path: str
    """A folder that `session/export` wrote, as an absolute path."""
    cwd: Maybe[str] = None
    """The folder to work in from now on, if it is not the one that the session had."""


class Imported(SessionRef):
    warnings: list[str]


class CommandInfo(Model):
    name: str
    """Without the slash."""
    usage: str
    description: str


class Commands(Model):
    commands: list[CommandInfo]


class CommandParams(PromptOptions):
    """The options of a prompt hold for a command that sends one."""

    name: str
    """Or the whole line as it was typed, such as `/fork 2`."""
    arguments: str = ""


class CommandResult(Model):
    text: str = ""
    """What to show."""
    session_id: Maybe[str] = None
    """A session that the client should move to."""
    run_id: Maybe[str] = None
    """The run that the command started."""
    confirm: Maybe[str] = None
    """A command line to send if the user agrees to `text`."""
    failed: Maybe[bool] = None
    """The user's own shell command did not succeed."""


class ModelListParams(Model):
    provider: Maybe[str] = None
    """By default, all that are set up."""
    cwd: Maybe[str] = None
    """The folder whose settings hold, beside the home's."""


class Models(Model):
    models: list[ModelInfo]
    problems: dict[str, str]
    """Why a provider listed none, by its name."""


class DaemonStatus(Model):
    pid: int
    socket: Maybe[str] = None
    """A private daemon has none."""
    version: str
    protocol: int
    clients: int
    """Connections other than the caller's."""
    runs: int
    """Runs that are at work, or waiting for an answer."""
    tasks: int = 0
    """Of its event loop, for finding leaks."""


class StopParams(Model):
    if_idle: bool = False
    """Fail with `BUSY` if there is a run, another client or an unrecorded session."""


class Environment(Model):
    env: dict[str, str]
    umask: Maybe[int] = Field(default=None, ge=0, le=0o777)
    """For the files that this client's runs create. By default, the daemon's."""


class ToolCallParams(SessionRef):
    call_id: str
    name: str
    args: dict[str, Any]


class ToolCallResult(Model):
    text: str
    is_error: bool = False
    images: list[Image] = Field(default_factory=list)


class DocumentRef(Model):
    uri: str


class Diagnostics(DocumentRef):
    diagnostics: list[Diagnostic]
    """All of that file's. They replace its earlier ones."""


class Request(Model):
    """The argument of the command `tadka.prompt`, which a code action names."""

    text: str
    attachment: FileAttachment


P = TypeVar("P", bound=Model)
R = TypeVar("R", bound=Model)


@dataclass(frozen=True)
class Method(Generic[P, R]):
    name: str
    params: type[P]
    result: type[R]
    summary: str


NEW = Method("session/new", NewParams, SessionRef, "Make a session, and attach the caller.")
ATTACH = Method(
    "session/attach",
    AttachParams,
    Attached,
    "Send every event after the cursor, then the reply, then the text so far and live events.",
)
DETACH = Method(
    "session/detach", SessionRef, Empty, "Stop this client's events and take back its tools."
)
PROMPT = Method("session/prompt", PromptParams, RunRef, "Store a prompt, and name its run.")
WAIT = Method("run/wait", WaitParams, RunResult, "Answer when the run has ended.")
ANSWER = Method("session/answer", AnswerParams, Empty, "Answer a question. The first answer wins.")
PROPOSAL = Method(
    "session/proposal", QuestionRef, Proposal, "A question's file, before and after its change."
)
CANCEL = Method(
    "session/cancel", CancelParams, Cancelled, "End a run. The next prompt in the queue starts."
)
WITHDRAW = Method("session/withdraw", WithdrawParams, Empty, "Take back a prompt that waits.")
GET = Method("session/get", SessionRef, SessionDetails, "The session as it is now.")
CONTEXT = Method("session/context", SessionRef, ContextUse, "How full the model's window is.")
FILES = Method("session/files", FilesParams, Files, "Paths that complete an `@` mention.")
LIST = Method("session/list", ListParams, Sessions, "List or search the sessions.")
HISTORY = Method("session/history", HistoryParams, History, "Stored events, paged backwards.")
ARTIFACT = Method("artifact/read", ArtifactParams, ArtifactContent, "An artifact's content.")
FORK = Method(
    "session/fork", ForkParams, SessionRef, "Copy a session, with no open call, question or queue."
)
REWIND = Method(
    "session/rewind",
    RewindParams,
    RewindResult,
    "Take the files and the conversation back to an event.",
)
COMPACT = Method(
    "session/compact", CompactParams, RunRef, "Summarize the start, in a run that waits its turn."
)
CONFIGURE = Method("session/configure", ConfigureParams, Empty, "Change a session's settings.")
DELETE = Method("session/delete", SessionRef, Empty, "Cancel its runs, and delete it for good.")
EXPORT = Method("session/export", ExportParams, Empty, "Write a session to a folder.")
MARKDOWN = Method("session/markdown", SessionRef, Markdown, "A session as a Markdown document.")
IMPORT = Method(
    "session/import", ImportParams, Imported, "Add an exported session; its id is kept if free."
)
COMMAND_LIST = Method("command/list", SessionRef, Commands, "The session's slash commands.")
COMMAND_RUN = Method("command/run", CommandParams, CommandResult, "Run a slash command.")
MODEL_LIST = Method("model/list", ModelListParams, Models, "The models that the providers offer.")
STATUS = Method("daemon/status", Empty, DaemonStatus, "About the daemon. It needs no handshake.")
STOP = Method("daemon/stop", StopParams, Empty, "End the daemon. It needs no handshake.")

REQUESTS: list[Method[Any, Any]] = [
    *(NEW, ATTACH, DETACH, PROMPT, WAIT, ANSWER, CANCEL, WITHDRAW, GET, LIST, HISTORY, ARTIFACT),
    *(FORK, REWIND, CONFIGURE, DELETE, EXPORT, MARKDOWN, IMPORT, COMMAND_LIST, COMMAND_RUN),
    *(COMPACT, CONTEXT, FILES, PROPOSAL, MODEL_LIST, STATUS, STOP),
]
"""What a client may ask of the daemon."""

TOOL_CALL = Method("tool/call", ToolCallParams, ToolCallResult, "Run a tool that the client lent.")
SAVE = Method("editor/save", DocumentRef, Empty, "Save a buffer. The user has agreed.")
CLIENT_REQUESTS: list[Method[Any, Any]] = [TOOL_CALL, SAVE]
"""What the daemon may ask of a client."""

ENVIRONMENT = "client/environment"
EVENT = "session/event"
CHANGED = "session/changed"
STOPPING = "daemon/stopping"
DIAGNOSTICS = "editor/diagnostics"
RELOAD = "editor/reload"


@dataclass(frozen=True)
class Notification:
    name: str
    sender: Literal["client", "daemon"]
    params: type[Model]
    summary: str


NOTIFICATIONS = [
    Notification(ENVIRONMENT, "client", Environment, "The variables for this client's runs."),
    Notification(EVENT, "daemon", Event, "Something happened in an attached session."),
    Notification(CHANGED, "daemon", SessionChanged, "A followed session changed, or was deleted."),
    Notification(STOPPING, "daemon", Empty, "The daemon ends on purpose: don't restart it."),
    Notification(DIAGNOSTICS, "client", Diagnostics, "What the editor finds wrong in a file."),
    Notification(RELOAD, "daemon", DocumentRef, "The agent wrote this saved buffer's file."),
]
