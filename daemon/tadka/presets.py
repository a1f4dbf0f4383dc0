"""The agents that the daemon offers by name."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files

from tadka import starter
from tadka.agent import Agent
from tadka.providers.local import STARTER
from tadka.tools import ask, coding_tools, current_time, present_plan, task_tools, web_tools

DEFAULT = "default"


@cache
def coding_agent(model: str, provider: str, searxng: str | None) -> Agent:
    """The default agent. The starter model gets a lean one, which is all that it can follow."""
    if (provider, model) == ("local", STARTER):
        instructions, tools = starter.INSTRUCTIONS, starter.starter_tools()
    else:
        instructions = files("tadka.context").joinpath("coding.md").read_text(encoding="utf-8")
        tools = [*coding_tools(), *task_tools(), ask, present_plan, current_time]
        tools += web_tools(searxng)
    return Agent(model, provider, instructions, name=DEFAULT, tools=tools)


AGENTS: dict[str, Callable[[str, str, str | None], Agent]] = {DEFAULT: coding_agent}
