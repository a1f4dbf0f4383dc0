"""What an editor finds wrong. It stands apart, so that the library need not load the methods."""

from typing import Annotated, Literal

from pydantic import Field

from tadka_protocol.model import Maybe, Model, Open


class Diagnostic(Model):
    line: int = Field(ge=1)
    severity: Annotated[Literal["error", "warning", "info", "hint"], Open()] = "error"
    message: str
    source: Maybe[str] = None
