"""Tadka's typed client, on the daemon. It takes the prompt and a count of sessions."""

import asyncio
import sys

from tadka_clients import Client


async def main():
    async def one():
        return (await (await client.new()).run(sys.argv[1])).output_text

    async with Client() as client:
        print(*await asyncio.gather(*(one() for _ in range(int(sys.argv[2])))))


asyncio.run(main())
