"""Writes a conversation with tool calls as plain chat, for a model that has no native tools.

What is written for a message never depends on later ones, so each prompt extends the one before
and the server's prompt cache spares it from reading that again.
"""

import json
import re
from collections.abc import Iterator, Sequence

from tadka.providers.constrained.examples import examples
from tadka.providers.constrained.focus import best_hits, best_passage
from tadka.providers.constrained.progress import Goal
from tadka.providers.constrained.seen_files import PAGE_NOTE
from tadka.providers.constrained.shown_tools import as_written, own_key, shown_tools
from tadka.providers.text_tools.signatures import signature
from tadka_protocol.messages import Block, Message, Text, ToolCall, ToolResult, ToolSpec

_LINE_NUMBER = re.compile(r"^\d+\t", re.MULTILINE)
"""These are taken out, since a small model would copy them into its edits."""


def system_prompt(instructions: str, tools: Sequence[ToolSpec], has_goal: bool) -> str:
    signatures = "\n".join(map(signature, shown_tools(tools)))
    how = (
        f'Reply with one JSON object: {{"{own_key("tool", tools)}": NAME, ...arguments}} '
        'to use a tool, or {"answer": TEXT} when you are done.'
    )
    if has_goal:
        key, goals = own_key("wanted", tools), ", ".join(f'"{goal}"' for goal in Goal)
        how += f' Begin your first reply to a request with "{key}", one of: {goals}.'
    return f"{instructions}\n\nTools:\n{signatures}\n\n{how}".lstrip()


def as_chat(
    messages: Sequence[Message], tools: Sequence[ToolSpec], files: str, has_goal: bool
) -> list[Message]:
    """Return the examples and then the conversation, which opens with the folder's `files`."""
    key = own_key("tool", tools)
    opening = [("user", f"Files here: {files}")] if files else []
    lines = [*_lines(examples(tools, has_goal), key), *opening, *_lines(messages, key)]
    return [
        Message(role="assistant" if role == "assistant" else "user", content=[Text(text=text)])
        for role, text in lines
    ]


def _lines(messages: Sequence[Message], key: str) -> Iterator[tuple[str, str]]:
    request = ""
    calls: dict[str, ToolCall] = {}
    for message in messages:
        if message.role == "user":
            request = message.typed
            yield "user", f"Request: {''.join(map(_without_numbers, message.content))}"
        elif message.role == "notice":
            yield "user", f"Note: {message.text}"
        elif message.calls:
            calls = {call.id: call for call in message.calls}
        elif message.role == "assistant" and message.text:
            opaque = next(block for block in message.content if isinstance(block, Text)).opaque
            fields = (opaque or {}).get("reply", {}) | {"answer": message.text}
            yield "assistant", json.dumps(fields, ensure_ascii=False)
        # Another model may have made several calls at once. This one is shown one at a time.
        for result in message.content:
            if isinstance(result, ToolResult):
                fields = as_written(calls[result.call_id], key)
                yield "assistant", json.dumps(fields, ensure_ascii=False)
                yield "user", _result_text(fields.get(key, result.name), result, request)


def _without_numbers(block: Block) -> str:
    if not isinstance(block, Text):
        return ""
    return _LINE_NUMBER.sub("", block.text) if block.source else block.text


def _result_text(tool: str, result: ToolResult, request: str) -> str:
    text = result.text
    if tool == "read":
        text = PAGE_NOTE.sub(r"of \1. Read it again for more.]", _LINE_NUMBER.sub("", text))
    if tool == "search":
        text = best_hits(request, text)
    parts = [f"{tool} failed:\n{text}" if result.is_error else f"Result of {tool}:\n{text}"]
    if tool == "read" and (passage := best_passage(request, text)):
        parts.append(f"This part of it is most like the request:\n{passage}")
    # Without the reminder, it forgets what it was asked.
    return "\n\n".join([*parts, f"The request was: {abridged(request, 400)}"])


def abridged(text: str, limit: int) -> str:
    """Cut out the middle of a long text. A command's verdict or a question often comes last."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[The middle is too long to show.]\n{text[-(limit // 2) :]}"
