"""Prompts the daemon, prints the reply as it comes, and approves edits but no commands.

Usage: python client.py PROMPT
"""

import asyncio
import sys

from tadka_clients import Client
from tadka_protocol.events import Delta, Question, RunFinished


async def main(prompt: str) -> None:
    async with Client() as client:
        session = await client.new(".")
        async for event in session.stream(prompt):
            match event:
                case _ if event.root_session_id:
                    pass  # A sub-agent's. Its questions come as the session's own.
                case Delta(kind="text"):
                    print(event.text, end="", flush=True)
                case Question(tool="edit" | "write"):
                    await session.answer(event.question_id, "once")
                case Question():
                    await session.answer(event.question_id, "deny", text="Only edit files.")
                case RunFinished():
                    print(f"\n[{event.status}]")


asyncio.run(main(sys.argv[1]))
