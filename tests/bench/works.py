"""The four workloads, and the CPU that a whole run of one takes."""

import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.bench.peers import PROGRAMS


@dataclass(frozen=True)
class Work:
    rounds: int = 1
    deltas: int = 1
    gap: float = 0
    sessions: int = 1

    @property
    def prompt(self):
        return f"work({self.rounds},{self.deltas},{self.gap})"


WORKS = {
    "One word": Work(),
    "20,000 deltas": Work(deltas=20_000),
    "200 rounds": Work(rounds=200),
    "200 sessions": Work(rounds=5, deltas=20, gap=0.02, sessions=200),
}


def fill(folder):
    for number in range(2000):
        (folder / f"{number}.txt").write_text(
            f"Line of file {number:04}, with forty characters.\n" * 25
        )


def spent(argv, env, cwd, work=None):
    """CPU and wall seconds of a command and its children. Its output must be the whole answer."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            argv, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=out, stderr=errors
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
        for file in (out, errors):
            file.seek(0)
        words = len(out.read().split())
        is_whole = not work or words == work.deltas * work.sessions
        assert not process.returncode and is_whole, (argv, words, errors.read()[-2000:])  # noqa: PT018
    return usage.ru_utime + usage.ru_stime, wall


def cpu_of(pid):
    """Seconds, of all its threads and of the children that have ended."""
    children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    own = time.clock_gettime(~pid << 3 | 2)  # What clock_getcpuclockid gives on Linux.
    return own + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")


def held_by(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    size, peak = (int(re.search(rf"{name}:\s*(\d+)", status)[1]) for name in ("VmRSS", "VmHWM"))
    tasks = [*Path(f"/proc/{pid}/task").iterdir()]
    return {
        "MB": size * 1.024 / 1000,
        "peak": peak * 1.024 / 1000,
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": len(tasks),
        "children": len(
            subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
        ),
    }


def with_tadka(home, env, cwd, work, *flags):
    """The client's CPU and the warm daemon's, with what the daemon does just after."""
    argv = [home.program, "run", "--max-turns", "10000", *flags, work.prompt]
    if work.sessions > 1:
        argv = [sys.executable, PROGRAMS / "with_tadka.py", work.prompt, str(work.sessions)]
    before = cpu_of(pid := home.pid)
    client, _ = spent(argv, env, cwd, None if flags else work)
    time.sleep(0.2)
    return client + cpu_of(pid) - before
