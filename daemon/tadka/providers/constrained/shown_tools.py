"""The tools as a small model sees them, which are simpler than the agent's real ones."""

from collections.abc import Sequence
from typing import Any

from tadka.providers.text_tools.signatures import parameters
from tadka_protocol.messages import ToolCall, ToolSpec


def _spec(name: str, description: str, *arguments: str) -> ToolSpec:
    properties = {argument: {"type": "string"} for argument in ("path", *arguments)}
    schema = {"type": "object", "properties": properties, "required": [*properties]}
    # Validating would slow the import.
    return ToolSpec.model_construct(name=name, description=description, input_schema=schema)


LINE_TOOLS = {
    tool.name: tool
    for tool in (
        _spec("replace_line", "Replace a line that you have seen.", "line", "new"),
        _spec("insert_line", "Add a new line below one that you have seen.", "line", "new"),
        _spec("delete_line", "Remove a line that you have seen.", "line"),
        _spec("append", "Add text, such as a new function, to the end of a file.", "new"),
    )
}
"""The tools that the model is shown in place of `edit`."""


def shown_tools(tools: Sequence[ToolSpec]) -> list[ToolSpec]:
    """Return the tools with line tools for `edit`, and a `read` that takes only a path."""
    shown: list[ToolSpec] = []
    for tool in tools:
        if tool.name == "edit" and edits_files(tools):
            shown += LINE_TOOLS.values()
        elif reads_parts([tool]):  # Given an offset and a limit, the model sets them at random.
            shown.append(_spec("read", tool.description))
        else:
            shown.append(tool)
    return shown


def edits_files(tools: Sequence[ToolSpec]) -> bool:
    """Return whether there is an `edit` like the built-in one, for which line tools can stand."""
    is_taken = any(tool.name in LINE_TOOLS for tool in tools)
    return has_tool(tools, "edit", "path", "old_string", "new_string") and not is_taken


def reads_parts(tools: Sequence[ToolSpec]) -> bool:
    return has_tool(tools, "read", "path", "offset", "limit")


def has_tool(tools: Sequence[ToolSpec], name: str, *arguments: str) -> bool:
    """Return whether there is a tool of this name with these arguments."""
    return any(tool.name == name and parameters(tool).keys() >= {*arguments} for tool in tools)


def own_key(name: str, tools: Sequence[ToolSpec]) -> str:
    """Return the name for a field of the reply itself, such as `tool`, which no argument has."""
    while any(name in parameters(tool) for tool in tools):
        name = f"_{name}"
    return name


def as_written(call: ToolCall, tool_key: str) -> dict[str, Any]:
    """Return the fields of the reply that made a call, or would have if another model made it."""
    return dict((call.opaque or {}).get("reply") or {tool_key: call.name, **call.args})
