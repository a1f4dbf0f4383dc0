"""pydantic-ai, with one tool. It takes the prompt and a count of sessions."""

import asyncio
import sys
from pathlib import Path

from pydantic_ai import Agent, UsageLimits


def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


async def stream(context, events):
    async for _ in events:
        pass


async def main():
    agent = Agent("openai-chat:gpt-4.1", tools=[read])

    async def one():
        limits = UsageLimits(request_limit=None)
        return (
            await agent.run(sys.argv[1], usage_limits=limits, event_stream_handler=stream)
        ).output

    print(*await asyncio.gather(*(one() for _ in range(int(sys.argv[2])))))


asyncio.run(main())
