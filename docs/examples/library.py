"""An agent with a tool of its own, in this process and with no daemon.

Usage: python library.py PROMPT
"""

import asyncio
import sys
from pathlib import Path

from tadka import Agent, Runner, ToolError, tool


@tool(risk="read")
def count_words(path: Path) -> int:
    """Count the words in a file."""
    if not path.is_file():
        raise ToolError(f"{path} is not a file.")
    return len(path.read_text().split())


agent = Agent(instructions="Be concise.", tools=[count_words])
result = asyncio.run(Runner(agent).run(sys.argv[1]))
print(result.output_text)
