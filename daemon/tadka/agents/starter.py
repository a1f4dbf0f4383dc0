"""The lean tools and prompt for the starter model, which reads slowly and is easily confused."""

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
    "read": "Show a file's text, or list a folder.",
    "search": "Find the lines that contain a word, in all files.",
    "edit": "Replace one line of a file that you have read.",
    "write": "Create a new file.",
    "bash": "Run a shell command.",
}


def starter_tools() -> list[Tool]:
    """Return a few coding tools, each described in a line and with only its required arguments."""
    tools = {tool.spec.name: tool for tool in coding_tools()}
    return [_Brief(tools[name], description) for name, description in _BRIEFS.items()]


@dataclass(frozen=True)
class _Brief:
    tool: Tool
    description: str

    @property
    def spec(self) -> ToolSpec:
        full = self.tool.spec
        required = full.input_schema["required"]
        if full.name == "edit":  # Of its two forms, the one for a single edit.
            required = ["path", "old_string", "new_string"]
        fields = full.input_schema["properties"]
        properties = {name: {"type": fields[name]["type"]} for name in required}
        schema = {"type": "object", "properties": properties, "required": required}
        return full.model_copy(update={"description": self.description, "input_schema": schema})

    def prepare(self, args: dict[str, Any], context: ToolContext) -> Action:
        return self.tool.prepare(args, context)
