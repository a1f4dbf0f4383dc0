"""The workspace of a folder on this machine."""

import asyncio
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.workspace import Contents, Found, Hidden, Match
from tadka.workspace import files, paths, process, ripgrep

UMASK = "TADKA_UMASK"
"""Carries a client's umask, in octal, wherever its environment goes. Commands don't see it."""
NON_INTERACTIVE = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    # Git keeps the message it has, so `rebase --continue` works and a bare `commit` aborts.
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
}


class LocalWorkspace:
    """A folder on disk, and the environment that commands get there."""

    def __init__(self, cwd: Path, env: Mapping[str, str]) -> None:
        self._cwd = Path(os.path.realpath(cwd))
        self._env = {**env, **NON_INTERACTIVE}
        self._umask = int(self._env.pop(UMASK, "-1"), 8)

    @property
    def cwd(self) -> Path:
        return self._cwd

    @property
    def env(self) -> Mapping[str, str]:
        return self._env

    def resolve(self, path: str | Path) -> Path:
        return paths.resolve(os.fspath(path), self._cwd, self._env.get("HOME"))

    async def read(self, path: Path, start: int = 0) -> Contents:
        return await asyncio.to_thread(files.read, path, start)

    async def write(self, path: Path, data: bytes, *, replaces: str | None) -> str:
        loop = asyncio.get_running_loop()
        writing = loop.run_in_executor(None, files.write, path, data, replaces, self._umask)
        try:
            return await asyncio.shield(writing)
        finally:
            if not writing.done():  # After a cancel, nothing may land once the call has ended.
                await asyncio.wait([writing])

    async def entries(self, path: Path) -> list[str]:
        return await asyncio.to_thread(files.entries, path)

    async def find(
        self, path: Path, glob: str, *, limit: int, hidden: Hidden = None
    ) -> Found[Path]:
        walk = await asyncio.to_thread(ripgrep.Walk, path, self._cwd, self._env, hidden)
        return await walk.find(glob, limit)

    async def search(
        self,
        path: Path,
        pattern: str,
        *,
        glob: str,
        ignore_case: bool,
        limit: int,
        hidden: Hidden = None,
    ) -> Found[Match]:
        walk = await asyncio.to_thread(ripgrep.Walk, path, self._cwd, self._env, hidden)
        return await walk.search(pattern, glob, ignore_case, limit)

    async def run(self, command: str, output: Callable[[bytes], None]) -> int:
        folders = os.pathsep.join([self._env.get("PATH", os.defpath), os.defpath])
        bash = await asyncio.to_thread(shutil.which, "bash", path=folders)
        if bash is None:
            raise ToolError("bash is not installed, or not on PATH. Ask the user to install it.")
        # Without --norc, bash reads ~/.bashrc when it believes that sshd started it.
        argv = [bash, "--norc", "-c", "--", command, "bash"]
        return await process.run(argv, self._cwd, self._env, output, umask=self._umask)
