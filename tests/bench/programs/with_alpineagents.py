"""alpineagents, with one tool. It takes the prompt and a count of sessions."""

import asyncio
import sys
from pathlib import Path

from alpineagents import Agent, OpenAICompatible, loop, tool, waiting_for_user


@tool
def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


@loop(until=waiting_for_user, limit=10_000)
async def turn(agent, state):
    await agent.athink(state)
    if state.pending_calls:
        await agent.ause_tools(state)


async def main():
    model = OpenAICompatible("gpt-4.1", context_window=1_000_000)
    agent = Agent(model, tools=[read], loop=turn, reporter=None)

    async def one():
        return await agent.arun(sys.argv[1])

    print(*await asyncio.gather(*(one() for _ in range(int(sys.argv[2])))))


asyncio.run(main())
