"""Divides a request's tools into those at its start, and those that join the conversation later.

A provider's cache holds the start of a request, and the tools come first of all. So where a
provider can take a tool in the middle of a conversation, one that a call has loaded goes after that
call's result, and all that came before stays as it was.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from tadka.kernel.seams.provider import Request
from tadka.providers.models.facts import Facts
from tadka_protocol.messages import Block, ToolResult, ToolSpec

SEARCH = "search_tools"


@dataclass(frozen=True)
class ToolPlaces:
    first: list[ToolSpec]
    late: list[ToolSpec] = field(default_factory=list)
    loaded_by: dict[str, str] = field(default_factory=dict)
    """The id of the call that loaded each late tool, by the tool's name."""
    can_grow: bool = False
    """Whether this request or a later one may have late tools."""

    @classmethod
    def of(cls, request: Request, facts: Facts) -> Self:
        is_supported = facts.late_tools and "late tools" not in facts.refused
        if not (is_supported and any(tool.name == SEARCH for tool in request.tools)):
            return cls([*request.tools])
        first = [tool for tool in request.tools if tool.name not in request.loaded_by]
        late = [tool for tool in request.tools if tool.name in request.loaded_by]
        return cls(first, late, dict(request.loaded_by), can_grow=True)

    def after(self, blocks: Sequence[Block]) -> list[ToolSpec]:
        """Return the tools that were loaded by the calls whose results are in `blocks`."""
        ids = {block.call_id for block in blocks if isinstance(block, ToolResult)}
        return [tool for tool in self.late if self.loaded_by[tool.name] in ids]
