"""Curry Leaves, with its own coding tools. It takes the prompt and a count of sessions."""

import asyncio
import sys

from curry_leaves import Agent, Runner, coding_tools


async def main():
    agent = Agent(model="gpt-4.1", tools=coding_tools(), max_turns=10_000)

    async def one():
        return (await Runner(agent).run(sys.argv[1])).output_text

    print(*await asyncio.gather(*(one() for _ in range(int(sys.argv[2])))))


asyncio.run(main())
