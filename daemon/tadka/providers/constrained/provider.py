"""Gives a small model tools, by constraining its reply to JSON that is a call or an answer."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from tadka.kernel.errors import ProviderError
from tadka.kernel.seams.provider import Request, Stream
from tadka.providers.constrained.grammar import Schema, reply_schema
from tadka.providers.constrained.progress import Progress
from tadka.providers.constrained.shown_tools import LINE_TOOLS, has_tool, shown_tools
from tadka.providers.constrained.steps import is_wrong_tool, real_call
from tadka.providers.constrained.transcript import as_chat, system_prompt
from tadka.providers.request.stream_wrappers import Relay
from tadka_protocol.messages import Message, Text, ToolCall, Usage

_MAX_FILES = 30


Decode = Callable[[Request, Stream, Schema | None], Awaitable[Message]]
"""Sends a request whose reply must match a JSON Schema, if one is given."""


async def with_constrained_tools(
    decode: Decode,
    request: Request,
    stream: Stream,
    max_calls: int | None = None,
    with_goal: bool = True,
) -> Message:
    """Get the model's next step, as a message with an ordinary `ToolCall` or `Text`.

    Args:
        max_calls: After this many calls for one prompt, the model has to answer.
        with_goal: If false, the model is not asked for the goal, and is shown fewer examples.
    """
    if not request.tools and not any(message.calls for message in request.messages):
        return await decode(request, stream, None)
    progress = await asyncio.to_thread(Progress, request, with_goal)
    plain = await asyncio.to_thread(_as_plain_chat, request, progress.has_goal)
    spent = max_calls is not None and len(progress.steps) >= max_calls
    tools = [] if spent or request.must_answer else shown_tools(request.tools)
    if progress.only_asks():
        tools = [tool for tool in tools if tool.name not in (*LINE_TOOLS, "write")]
    usage, list_lines = Usage(), False
    # Each mistake narrows the schema, so this loop ends.
    while True:
        schema = await asyncio.to_thread(reply_schema, tools, progress, list_lines=list_lines)
        reply = await decode(plain, _AnswerOnly(stream, progress.tool_key), schema)
        usage += (reply.usage or Usage()).model_copy(update={"requests": 1})
        fields, stop = _partial_json(reply.text), reply.stop_reason
        block: Text | ToolCall
        if (name := fields.get(progress.tool_key)) is None:
            block = _answer(fields, reply)
        elif stop == "length":
            block = ToolCall(name=str(name), invalid="it was cut off by the output limit.")
        else:
            block, stop = await asyncio.to_thread(real_call, fields, progress), "toolUse"
            if block.invalid and not list_lines:
                list_lines = True
                continue
            is_wrong = await asyncio.to_thread(is_wrong_tool, fields, block, progress)
            if has_tool(tools, name) and (is_wrong or progress.repeats(block)):
                # A model that repeats itself has finished, unless it still owes a change.
                goes_on = is_wrong or progress.goal_to_meet()
                tools = [tool for tool in tools if goes_on and tool.name != name]
                continue
        return Message(role="assistant", content=[block], usage=usage, stop_reason=stop)


def _as_plain_chat(request: Request, has_goal: bool) -> Request:
    sees_files = request.cwd is not None and has_tool(request.tools, "read", "path")
    files = _file_names(request.cwd, request.session_id) if sees_files else ""
    return replace(
        request,
        system=system_prompt(request.system, request.tools, has_goal),
        messages=as_chat(request.messages, request.tools, files, has_goal),
        tools=(),
    )


@lru_cache(maxsize=256)
def _file_names(folder: Path, session_id: str) -> str:
    """List the folder once for each session, since a changing list would void the prompt cache."""
    try:
        with os.scandir(folder) as entries:
            names = sorted(
                f"{entry.name}/" if entry.is_dir() else entry.name
                for entry in entries
                if entry.name.isprintable() and not entry.name.startswith(".")
            )
    except OSError as error:
        return f"unknown ({error.strerror})"
    if len(names) > _MAX_FILES:
        names[_MAX_FILES:] = ["..."]
    return ", ".join(names) or "none"


def _answer(fields: dict[str, Any], reply: Message) -> Text:
    if "answer" in fields or reply.stop_reason == "length":
        text = str(fields.pop("answer", ""))
        return Text(text=text, opaque={"reply": fields} if fields else None)
    raise ProviderError(
        f"The model wrote neither a tool call nor an answer: {reply.text[:200]!r}. "
        "Its server may not take a JSON Schema: if so, remove its setting `lean`."
    )


def _partial_json(text: str) -> dict[str, Any]:
    """Return the fields of the JSON object in `text`, which may be incomplete."""
    try:
        return dict(from_json(text[text.index("{") :], allow_partial="trailing-strings"))
    except ValueError:
        return {}


class _AnswerOnly(Relay):
    """A stream that passes on the text of an answer, and nothing of its JSON or of a call."""

    def __init__(self, stream: Stream, key: str) -> None:
        super().__init__(stream)
        self._key = key
        self._raw = ""
        self._passed = 0
        self._is_call = False

    def text(self, text: str) -> None:
        if self._is_call:
            return
        self._raw += text
        fields = _partial_json(self._raw)
        self._is_call = self._key in fields
        if not self._is_call and (more := str(fields.get("answer", ""))[self._passed :]):
            self._passed += len(more)
            self.stream.text(more)

    def retry(self, reason: str, wait_seconds: float) -> None:
        self._raw, self._passed, self._is_call = "", 0, False
        self.stream.retry(reason, wait_seconds)
