"""The terminal client, in a pty."""

import itertools
import threading
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pexpect

from tests.bench.measuring import report, timed
from tests.support.model_server import Reply

LINES = ["A line with **bold** and `code` in it.", "```py", "total = sum(prices)  # all", "```"]


def cpu_ms(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    nanoseconds = 0
    for task in tasks:
        with suppress(FileNotFoundError, ProcessLookupError):  # A thread may end meanwhile.
            nanoseconds += int(task.read_text().split()[0])
    return nanoseconds / 1e6


def answer(lines):
    return "\n".join(itertools.islice(itertools.cycle(LINES), lines)) + "\nTHE_END"


def in_pty(home, server, project, *args):
    env = home.env | server.env("anthropic") | {"TERM": "xterm-256color"}
    child = pexpect.spawn(home.program, [*args], env=env, cwd=project, maxread=1 << 16)
    child.delaybeforesend = child.delayafterread = None
    return closing(child)


def ms_until(text, spawn):
    began = time.perf_counter()
    with spawn() as child:
        child.expect_exact(text)
        return (time.perf_counter() - began) * 1000


def terminal(home, server, project):
    spawn = partial(in_pty, home, server, project)
    report("Terminal: the prompt is ready", 400, lambda: ms_until("Ask anything", spawn))

    with spawn() as child:
        child.expect_exact("Ask anything")
        server.script(Reply(answer(40_000), delay=0.0005, hold=threading.Event()))
        child.send("go\r")
        child.expect_exact("prices")
        keys = (chr(code).encode() for code in itertools.count(0x4E00))

        def echo():
            with suppress(pexpect.TIMEOUT):
                child.expect_exact("never", timeout=0.03)
            child.send(key := next(keys))
            return timed(lambda: child.expect_exact(key))

        report("Terminal: a key's echo in a fast stream", 50, echo, times=200)
        child.send("\x1b")
        child.expect_exact("Cancelled")

        def idle():
            with suppress(pexpect.TIMEOUT):
                child.expect_exact("never", timeout=1)
            before = cpu_ms(child.pid)
            time.sleep(5)
            return cpu_ms(child.pid) - before

        report("Terminal: CPU in 5 idle seconds", 0, idle, times=3)

    for lines in (5_000, 20_000):

        def draw(lines=lines):
            with spawn() as child:
                child.expect_exact("Ask anything")
                server.script(Reply(answer(lines)))
                before = cpu_ms(child.pid)
                child.send("go\r")
                child.expect_exact("THE_END")
                return cpu_ms(child.pid) - before

        report(f"Terminal: CPU for an answer of {lines:,} lines", "linear", draw, times=3)
