"""What a client lends the daemon: its tools, and an editor's documents."""

from typing import Any

from pydantic import Field

from tadka_protocol.diagnostics import Diagnostic
from tadka_protocol.messages import Image
from tadka_protocol.model import Model
from tadka_protocol.params.prompts import FileAttachment
from tadka_protocol.params.sessions import SessionRef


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
