"""Prompts, their runs, and the answers to their questions."""

from typing import Annotated, Any, Literal

from pydantic import Field

from tadka_protocol.events import Answer, Delivery
from tadka_protocol.messages import Image, Text
from tadka_protocol.model import Maybe, Model
from tadka_protocol.params.checks import CheckCommand
from tadka_protocol.params.sessions import SessionRef

MAX_ATTACHMENTS = 20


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
    until: Maybe[CheckCommand] = None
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


class FilesParams(SessionRef):
    """The `@` mention to complete."""

    query: str = Field(default="", max_length=1000)
    """Part of a path. A query that ends in `/` lists that folder."""


class Files(Model):
    """The paths that complete an `@` mention."""

    paths: list[str]
    """The best 50 matches, relative to the session's folder. A folder's path ends in `/`."""
