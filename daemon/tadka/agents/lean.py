"""The lean tools and prompt for a small model, which reads slowly and is easily confused."""

from dataclasses import dataclass
from typing import Any

from tadka.kernel.seams.tool import Action, Tool, ToolContext
from tadka.tools import coding_tools
from tadka_protocol.messages import ToolSpec

INSTRUCTIONS = (
    "You are Tadka, a coding assistant. Use the tools to look at files, and never guess what a "
    "file says. Change nothing unless asked. Answer briefly."
)

_BRIEFS = {
    "read": ("Show a file's text, or list a folder.", ["path"]),
    "search": ("Find the lines that contain a word, in all files.", ["pattern"]),
    "edit": ("Replace text that occurs once in a file.", ["path", "old_string", "new_string"]),
    "write": ("Create a new file.", ["path", "content"]),
    "bash": ("Run a shell command.", ["command"]),
}
"""Each tool's description, and the arguments that it requires."""
_OPTIONAL = {"read": ["offset", "limit"]}


def lean_tools() -> list[Tool]:
    """Return a few coding tools, each described in a line and with few arguments."""
    tools = {tool.spec.name: tool for tool in coding_tools()}
    return [_Brief(tools[name], *brief) for name, brief in _BRIEFS.items()]


@dataclass(frozen=True)
class _Brief:
    tool: Tool
    description: str
    required: list[str]

    @property
    def spec(self) -> ToolSpec:
        full = self.tool.spec
        fields = full.input_schema["properties"]
        names = [*self.required, *_OPTIONAL.get(full.name, ())]
        properties = {name: {"type": fields[name]["type"]} for name in names}
        schema = {"type": "object", "properties": properties, "required": self.required}
        return full.model_copy(update={"description": self.description, "input_schema": schema})

    def prepare(self, args: dict[str, Any], context: ToolContext) -> Action:
        return self.tool.prepare(args, context)
