"""Loads tools in the middle of a conversation on Anthropic's wire.

A tool that is listed with `defer_loading` is no part of the cached prefix. The model sees it where
a tool result holds a `tool_reference` to it, and such a result may hold nothing else.
"""

from tadka.providers.request.history import Item, Turn
from tadka.providers.request.late_tools import SEARCH, ToolPlaces
from tadka_protocol.messages import ToolResult

PLACEHOLDER = {"name": "_unused", "input_schema": {"type": "object"}, "defer_loading": True}
"""The first deferred tool changes the provider's own preamble, so one is listed from the start."""

_ADDED_CALL = "_load"


def user_messages(content: list[Item], turn: Turn, places: ToolPlaces) -> list[Item]:
    """Return the messages for a user's turn, with references to the tools that its calls loaded."""
    if not (names := [tool.name for tool in places.after(turn.blocks)]):
        return [{"role": "user", "content": content}]
    references = [{"type": "tool_reference", "tool_name": name} for name in names]
    found = [block for block in turn.blocks if isinstance(block, ToolResult)]
    results, rest = content[: len(found)], content[len(found) :]
    for at, result in enumerate(found):
        if result.name == SEARCH and not result.is_error:
            words = results[at]["content"]
            results[at] = results[at] | {"content": references}
            return [{"role": "user", "content": [*results, *words, *rest]}]

    # Another tool's output must not move to where the user speaks, so a search is added.
    call_id = found[0].call_id + _ADDED_CALL
    search = {
        "type": "tool_use",
        "id": call_id,
        "name": SEARCH,
        "input": {"query": " ".join(names)},
    }
    loaded = {"type": "tool_result", "tool_use_id": call_id, "content": references}
    return [
        {"role": "user", "content": results},
        {"role": "assistant", "content": [search]},
        {"role": "user", "content": [loaded, *rest]},
    ]


def is_added_search(message: Item) -> bool:
    return bool(message["content"][0].get("id", "").endswith(_ADDED_CALL))
