"""Running a program so that nothing it starts outlives the call, or this process.

The program runs under a small shell script, its supervisor, which leads a new session and so has no
terminal. The supervisor's stdin is the lifeline: a socket whose other end only this process holds.
The system closes it however this process dies, and at that end-of-file the supervisor kills the
session. While the program runs, a subshell does that watching. It is the program's sibling, so
no `wait` in the program sees it.

A program that is to have a terminal gets a new pseudo-terminal in place of the pipe for its output.

The supervisor sends the exit code up the lifeline and stays, and we reap it only after our last
signal. So the id that we signal can never have passed to another process.
"""

import asyncio
import contextlib
import errno
import fcntl
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.workspace import Terminal
from tadka.workspace import pseudo_terminal

UMASK = "TADKA_UMASK"
"""The variable that carries a client's umask, in octal. Commands don't see it."""
Sink = Callable[[bytes], None]

GRACE_SECONDS = 0.05
"""How long a program has to clean up after SIGTERM, and its children to finish their output."""

# While the program runs, signals are caught and not ignored, since it would inherit the ignoring.
_SUPERVISOR = r"""
watch() {
    read -r line <&3
    for file in /proc/[0-9]*/stat; do
        read -r line <"$file" && set -- ${line##*) } &&
            [ "$4" = $$ ] && [ "$3" != $$ ] && kill -s KILL -- "-$3"
    done
    kill -s KILL 0
}
exec 3<&0 4>&2 </dev/null 2>/dev/null
trap '' HUP INT QUIT TERM PIPE
watch >/dev/null 4>&- &
trap : HUP INT QUIT TERM PIPE
tadka_input=$1 tadka_terminal=$2 && shift 2
# A session's leader that opens a terminal makes it the session's, which Ctrl-C then signals.
[ -z "$tadka_terminal" ] || : <>"$tadka_terminal"
if [ "$tadka_input" = terminal ]; then
    (exec "$@" <&4 2>&4 3<&- 4>&-)
else
    (exec "$@" <"$tadka_input" 2>&4 3<&- 4>&-)
fi
code=$?
trap '' HUP INT QUIT TERM PIPE
exec >/dev/null 4>&-
kill -s KILL $!
wait $!
echo $code >&3
watch
"""


async def run(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    output: Sink,
    errors: Sink | None = None,
    umask: int = -1,
    stdin: bytes | None = None,
    chunk: int = 1 << 16,
    terminal: Terminal | None = None,
    takes_terminal: bool = False,
) -> int:
    """Run a program and return its exit code. Without `errors`, stderr joins `output`.

    `chunk` is the most bytes that a sink is given before other tasks get their turn.
    `takes_terminal` says that the program makes `terminal` that of a session of its own.
    """
    exit_code = bytearray()
    with contextlib.ExitStack() as ours:
        with contextlib.ExitStack() as theirs:

            def connect(ends: tuple[int, int], sink: Sink) -> _Reader:
                ours.callback(os.close, ends[0])
                theirs.callback(os.close, ends[1])
                return ours.enter_context(contextlib.closing(_Reader(*ends, sink, chunk)))

            def receive_code(data: bytes) -> None:
                exit_code.extend(data)
                lifeline.close()

            near, far = socket.socketpair()
            lifeline = connect((near.detach(), far.detach()), receive_code)
            input_fd = _input_descriptor(stdin, theirs)
            if terminal:
                pipes = [connect(ends := os.openpty(), output)]
                ours.enter_context(pseudo_terminal.connected(terminal, *ends))
                inputs = ["terminal", "" if takes_terminal else os.ttyname(ends[1])]
            else:
                pipes = [connect(os.pipe(), sink) for sink in (output, errors) if sink]
                inputs = [f"/dev/fd/{input_fd}" if input_fd else os.devnull, ""]
            streams = lifeline.far, pipes[0].far, pipes[-1].far
            supervisor = _start([*inputs, *argv], cwd, env, umask, input_fd, streams)
        try:
            waiting = {reader.ended for reader in (lifeline, *pipes)}
            while not lifeline.ended.done():
                done, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
                for ended in done:
                    ended.result()
        finally:
            await _end(supervisor, lifeline, pipes)
    for pipe in pipes:
        pipe.ended.result()
    # No code arrives when the program killed its whole group, the supervisor included.
    return int(exit_code) if exit_code else 128 + signal.SIGKILL


class _Reader:
    """Passes on what arrives at a descriptor. `ended` holds the sink's exception, if any."""

    def __init__(self, near: int, far: int, sink: Sink, chunk: int) -> None:
        self.far = far
        self._near = near
        self._sink = sink
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        os.set_blocking(near, False)
        self._loop.add_reader(near, self.read, chunk)

    def read(self, size: int) -> int:
        """Pass on up to `size` bytes, and return how many there were."""
        if self.ended.done():
            return 0
        try:
            if data := _read(self._near, size):
                self._sink(data)
                return len(data)
            self.close()
        except BlockingIOError:
            return 0
        except Exception as error:
            self._loop.remove_reader(self._near)
            self.ended.set_exception(error)
        return 0

    def close(self) -> None:
        if not self.ended.done():
            self._loop.remove_reader(self._near)
            self.ended.set_result(None)


def _read(descriptor: int, size: int) -> bytes:
    try:
        return os.read(descriptor, size)
    except OSError as error:
        if error.errno == errno.EIO:  # This is how a terminal ends, on Linux.
            return b""
        raise


def _input_descriptor(data: bytes | None, stack: contextlib.ExitStack) -> int | None:
    """Return a descriptor to read `data` from, numbered above those that the supervisor uses."""
    if data is None:
        return None
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        stack.callback(os.close, descriptor := fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, 10))
    return descriptor


def _start(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    umask: int,
    input_fd: int | None,
    streams: tuple[int, int, int],
) -> subprocess.Popen[bytes]:
    # dash drops variables with names like `a.b`. With -p, bash takes no code from the environment.
    shell = ["/bin/bash", "--norc", "-p"] if os.path.exists("/bin/bash") else ["/bin/sh"]
    try:
        return subprocess.Popen(
            [*shell, "-c", _SUPERVISOR, "tadka", *argv],
            pass_fds=[input_fd] if input_fd else [],
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            cwd=cwd,
            env=env,
            umask=umask,
            start_new_session=True,
        )
    except ValueError as error:
        raise ToolError(f"A program can't be given this text: {error}.") from None


async def _end(
    supervisor: subprocess.Popen[bytes], lifeline: _Reader, pipes: list[_Reader]
) -> None:
    try:
        if not lifeline.ended.done():
            _signal(supervisor.pid, signal.SIGTERM)
        await asyncio.wait([r.ended for r in (lifeline, *pipes)], timeout=GRACE_SECONDS)
    finally:
        _signal(supervisor.pid, signal.SIGKILL)
        reaped = asyncio.get_running_loop().run_in_executor(None, supervisor.wait)
        # Take only what a pipe can hold. Waiting for its end could take for ever, since a
        # process that left the session may keep it open.
        for pipe in pipes:
            left = 1 << 20
            while left and (count := pipe.read(left)):
                left -= count
    await asyncio.wait([reaped], timeout=GRACE_SECONDS)


def _signal(session: int, number: int) -> None:
    """Signal the session's first group, and on Linux any that programs like `timeout` set up."""
    groups = {session}
    if sys.platform == "linux":
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if os.getsid(pid) == session:
                    groups.add(os.getpgid(pid))
    for group in groups:
        # A group that has ended is not found; on macOS, a group of zombies is not permitted.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
