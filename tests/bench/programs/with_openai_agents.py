"""The OpenAI Agents SDK, with one tool, untraced. It takes the prompt and a count of sessions."""

import asyncio
import sys
from pathlib import Path

from agents import Agent, Runner, function_tool, set_default_openai_api, set_tracing_disabled


@function_tool
def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


async def main():
    set_tracing_disabled(True)
    set_default_openai_api("chat_completions")
    agent = Agent(name="agent", model="gpt-4.1", tools=[read])

    async def one():
        run = Runner.run_streamed(agent, sys.argv[1], max_turns=10_000)
        async for _ in run.stream_events():
            pass
        return run.final_output

    print(*await asyncio.gather(*(one() for _ in range(int(sys.argv[2])))))


asyncio.run(main())
