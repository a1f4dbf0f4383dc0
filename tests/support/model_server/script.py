"""What a test tells the server to say, and what the server tells the test that it heard."""

import json
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

_BRIEFING = re.compile(
    r"(\n\n)?<system-notice>\n(?:[^<]*\n(?:The user can be asked|Nobody is attending)[^\n]*"
    r"|<context>\nGit, [^<]*</context>)\n</system-notice>"
)
_THINKING_FIELDS = "thinking", "output_config", "reasoning", "reasoning_effort", "think"


@dataclass
class Call:
    """A tool call. `args` may be a string, which is sent as it is even if it is not JSON."""

    name: str
    args: dict[str, Any] | str = field(default_factory=dict)
    id: str | None = None

    @property
    def arguments(self) -> str:
        return self.args if isinstance(self.args, str) else json.dumps(self.args)


def call(name: str, /, **args: Any) -> Call:
    return Call(name, args)


@dataclass
class Reply:
    """One answer of the model, or one way of failing to give it."""

    text: str = ""
    thinking: str | None = None
    calls: Sequence[Call] = ()
    stop: str | None = None
    """`end`, `toolUse`, `length`, `refusal`, `pause`, or a wire's own word."""
    usage: tuple[int, int] = (10, 5)
    """Input and output tokens. The input includes `cached`."""
    cached: int = 0
    delay: float = 0
    """Seconds before each delta."""
    size: int = 8
    """Characters in each delta."""
    hold: threading.Event | None = None
    """Stream the first half of the text, then wait until this is set."""
    cut: bool = False
    """Drop the connection after the first half of the text."""
    status: int = 200
    """Any other status answers with `error` in the wire's error shape."""
    error: str | None = None
    """The error's message. With status 200, an error event after the first half of the text."""
    code: str | None = None
    """The error's code, such as `insufficient_quota`."""
    headers: Mapping[str, str] = field(default_factory=dict)
    raw: bytes | Iterable[bytes] | None = None
    """The whole body, or its pieces: `delay` comes before each, `cut` and `hold` after all."""
    whole: Literal["compact", "indented"] | None = None
    """Ignore `stream`, and send one `application/json` reply."""

    def pieces(self, text: str) -> Iterator[str]:
        return (text[at : at + self.size] for at in range(0, len(text), self.size))

    @property
    def halves(self) -> tuple[str, str]:
        middle = (len(self.text) + 1) // 2
        interrupted = self.hold or self.cut or self.error
        return (self.text[:middle], self.text[middle:]) if interrupted else (self.text, "")


Scripted = str | Call | Sequence[Call] | Reply


def as_reply(scripted: Scripted) -> Reply:
    if isinstance(scripted, Reply):
        return scripted
    if isinstance(scripted, str):
        return Reply(text=scripted)
    return Reply(calls=[scripted] if isinstance(scripted, Call) else list(scripted))


@dataclass
class Result:
    """A tool's result. Except on Messages, `is_error` stands for a leading "Error: "."""

    call_id: str
    text: str
    is_error: bool = False


@dataclass
class Said:
    """One message. On every wire a turn's results are one `tool` message, ahead of any text."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    thinking: str | None = None
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    """Base64."""
    loaded: list[str] = field(default_factory=list)
    """The tools that join the conversation here."""

    @property
    def words(self) -> str:
        """The text, without the briefing that every session of the daemon gets."""
        return _BRIEFING.sub("", self.text)


@dataclass
class Heard:
    """A request that the server accepted, in a form that is the same for every wire."""

    wire: Literal["anthropic", "openai", "openai-responses", "ollama"]
    model: str
    system: str
    tools: list[str]
    messages: list[Said]
    headers: dict[str, str]
    """With names in lower case."""
    body: dict[str, Any]
    raw: bytes = b""
    path: str = ""

    @property
    def prompt(self) -> str:
        """The words of the latest user message."""
        return next(said.words for said in reversed(self.messages) if said.role == "user")

    @property
    def cacheable(self) -> bytes:
        """The request in the order that a provider caches it, less what is no part of its key."""
        body = self.body
        tools = body.get("tools", [])
        parts = [[tool for tool in tools if not tool.get("defer_loading")]]
        parts += [any(tool.get("defer_loading") for tool in tools)]  # They add a preamble.
        parts += map(body.get, ("system", "instructions", "tool_choice", *_THINKING_FIELDS))
        for message in body.get("messages") or body["input"]:
            # A message may grow at its end, so its blocks are laid out one after another.
            content = message.get("content")
            parts += [
                message | {"content": None},
                *(content if type(content) is list else [content]),
            ]
        text = "\n".join(json.dumps(part, separators=(",", ":")) for part in parts)
        return text.replace(',"cache_control":{"type":"ephemeral"}', "").encode()

    @property
    def results(self) -> list[Result]:
        """Every result in the conversation, oldest first."""
        return [result for said in self.messages for result in said.results]


@dataclass
class Known:
    """What the service knows beyond the request."""

    models: set[str] | None
    paused: set[str]
    """The text of each reply that it paused, and so will take as a last message."""

    def has(self, model: str) -> bool:
        return self.models is None or model in self.models


class Refusal(Exception):
    """A request that the real service would not take."""

    def __init__(self, message: str, status: int = 400, code: str | None = None) -> None:
        super().__init__(message)
        self.message, self.status, self.code = message, status, code


def require(condition: object, message: str, status: int = 400, code: str | None = None) -> None:
    if not condition:
        raise Refusal(message, status, code)


def is_image(data: str) -> bool:
    """Whether base64 starts as a PNG, JPEG, GIF or WebP file does."""
    return data.startswith(("iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR"))


MIDDLE = b""
"""Stands among a stream's events where the reply is held, cut or fails."""
