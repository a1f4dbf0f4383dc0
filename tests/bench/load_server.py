"""A scripted model that keeps up with a thousand streams, in a process of its own.

It checks nothing and keeps nothing. The prompt is the script: `work(ROUNDS,DELTAS,GAP)` reads a
file for ROUNDS - 1 replies and then answers, with DELTAS deltas in each reply, GAP seconds apart.
Without a gap, only the last reply has text. Each paced delta is the time at which it was sent.
"""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import SimpleNamespace

from tests.support.home import ROOT
from tests.support.model_server import chat, responses
from tests.support.model_server.script import Call, Reply

MODEL = "gpt-4.1"
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


@dataclass
class _Paced(Reply):
    def pieces(self, text: str) -> Iterator[str]:
        if text.startswith("{"):
            return iter([text])
        return (f"{time.monotonic():.5f} " if self.delay else word for word in super().pieces(text))


def _reply(body: bytes) -> Reply:
    script = re.search(rb"work\((\d+),(\d+),([\d.]+)\)", body)
    rounds, deltas, gap = int(script[1]), int(script[2]), float(script[3])
    done = len(re.findall(rb'"role": ?"tool"', body))
    assert not done or b"Line of file %04d" % ((done - 1) % 2000) in body, "The last read failed."
    reading = Call("read", {"path": f"{done % 2000}.txt"}, f"call_{done}")
    calls = [reading] * (done + 1 < rounds)
    text = "word " * deltas * bool(gap or not calls)
    return _Paced(text, calls=calls, size=5, delay=gap, usage=(len(body) // 4, deltas))


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(ConnectionError, asyncio.IncompleteReadError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            length = re.search(rb"(?i)content-length: (\d+)", head)
            body = await reader.readexactly(int(length[1]) if length else 0)
            if b"work(" not in body:
                writer.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 2\r\n\r\n{}")
                continue
            wire, reply = responses if b"/responses" in head else chat, _reply(body)
            heard = SimpleNamespace(model=MODEL, body={"stream_options": {"include_usage": True}})
            writer.write(_HEAD)
            began = time.monotonic()
            for number, event in enumerate(filter(None, wire.events(reply, heard)), 1):
                writer.write(b"%x\r\n%b\r\n" % (len(event), event))
                await writer.drain()
                if reply.delay and number <= len(reply.text) // 5:
                    await asyncio.sleep(began + number * reply.delay - time.monotonic())
            writer.write(b"0\r\n\r\n")
    writer.close()


@contextmanager
def load_server() -> Iterator[dict[str, str]]:
    """Yields the variables that point a client at it."""
    argv = [sys.executable, "-m", __name__]
    with subprocess.Popen(argv, cwd=ROOT, stdout=subprocess.PIPE) as process:
        try:
            url = f"http://127.0.0.1:{json.loads(process.stdout.readline())}/v1"
            yield {
                "OPENAI_BASE_URL": url,
                "OPENAI_API_KEY": "sk-scripted-load",
                "TADKA_MODEL": MODEL,
            }
        finally:
            process.kill()


async def _main() -> None:
    server = await asyncio.start_server(_serve, "127.0.0.1", 0, backlog=4096, limit=1 << 22)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_main())
