"""Tadka: an AI agent kernel that runs as a language server, and is also this library."""

from tadka.agent import Agent
from tadka.kernel.calls import use_tools
from tadka.kernel.errors import ProviderError, TadkaError, ToolError
from tadka.kernel.function import tool
from tadka.kernel.loop import loop, waiting_for_user
from tadka.kernel.provider import Provider
from tadka.kernel.run import Run
from tadka.kernel.seams import Host
from tadka.kernel.state import State
from tadka.kernel.think import think
from tadka.kernel.tool import Tool, ToolContext, ToolOutput
from tadka.loops import default_loop, keep_going
from tadka.policy import Guardrails, Permissions
from tadka.runner import Runner
from tadka.tools import ask, coding_tools, current_time, present_plan, task_tools, web_tools
from tadka_protocol import VERSION
from tadka_protocol.events import RunResult
from tadka_protocol.messages import Image

__version__ = VERSION
__all__ = [
    "Agent",
    "Guardrails",
    "Host",
    "Image",
    "Permissions",
    "Provider",
    "ProviderError",
    "Run",
    "RunResult",
    "Runner",
    "State",
    "TadkaError",
    "Tool",
    "ToolContext",
    "ToolError",
    "ToolOutput",
    "ask",
    "coding_tools",
    "current_time",
    "default_loop",
    "keep_going",
    "loop",
    "present_plan",
    "task_tools",
    "think",
    "tool",
    "use_tools",
    "waiting_for_user",
    "web_tools",
]
