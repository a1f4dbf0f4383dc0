"""The seam between tools and the machine: a folder, its files and its processes."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.sandbox import Sandbox

T = TypeVar("T")
Hidden = Callable[[str], bool] | None
"""Takes a file's whole path, and says whether to pass over it as if it were ignored."""


@dataclass
class Terminal:
    """Asks that a command get a terminal of its own. A workspace's `run` may take one."""

    press: Callable[[bytes], Awaitable[None]] | None = None
    """Presses keys in the terminal. The workspace sets this for as long as the command runs."""


class StaleFile(ToolError):
    """Raised when a file is not the version that a write was meant to replace."""


class BadPattern(ToolError):
    """Raised when a search's pattern is no regular expression."""


@dataclass(frozen=True)
class Contents:
    """A file's bytes: all of them, or one block of a large file."""

    data: bytes
    size: int
    """The size of the whole file."""
    version: str
    """A value that changes whenever the file's bytes do."""
    mode: int | None = None
    """Its permission bits, if it was read from the disk."""
    is_unsaved: bool = False
    """Whether it is an editor's text, which the disk does not have yet."""


@dataclass(frozen=True)
class Match:
    """A line that a search found."""

    path: Path
    line: int
    text: str
    count: int = 1
    """How many matches it stands for: 0 for a line of context, and a file's all with `per_file`."""


@dataclass(frozen=True)
class Found(Generic[T]):
    """The first results in path order, and how many there are in all."""

    first: list[T]
    total: int
    incomplete: bool = False
    """Whether some files or folders could not be read."""


class Workspace(Protocol):
    """A session's folder, in which tools read, write, search and run commands.

    Its methods take paths that `resolve` gave, and fail with `OSError` or `ToolError`.
    """

    @property
    def cwd(self) -> Path:
        """The session's folder, resolved."""

    @property
    def env(self) -> Mapping[str, str]:
        """The variables that its commands get."""

    def check_folder(self) -> None:
        """Raise `ConfigError`, which ends a run, if `cwd` was moved, deleted or replaced."""

    def resolve(self, path: str | Path) -> Path:
        """Return the absolute path that `path` leads to, with every link followed.

        A name that does not exist may be taken for the one that looks the same.
        """

    async def read(self, path: Path, start: int = 0) -> Contents:
        """Read a regular file's bytes from `start` on, as many as fit a block."""

    async def write(
        self, path: Path, data: bytes, *, replaces: str | None, mode: int | None = None
    ) -> str:
        """Write a whole file or nothing, and return its new version.

        Raises `StaleFile` unless the file is at the version `replaces`; `None` means absent.
        `mode` is for a new file, in place of the usual permissions.
        """

    async def remove(self, path: Path, version: str, *, folders: int = 0) -> None:
        """Delete a file, and up to so many folders above it that are then empty.

        Raises `StaleFile` unless the file is at `version`.
        """

    async def entries(self, path: Path) -> list[str]:
        """List the names in a folder, sorted. Those of folders end in `/`."""

    async def find(
        self, path: Path, glob: str, *, limit: int, hidden: Hidden = None, ignored: bool = False
    ) -> Found[Path]:
        """Find the files at or under `path` that match `glob`; ignored ones only if asked."""

    async def search(
        self,
        path: Path,
        pattern: str,
        *,
        glob: str,
        ignore_case: bool,
        limit: int,
        hidden: Hidden = None,
        context: tuple[int, int] = (0, 0),
        per_file: bool = False,
        ignored: bool = False,
    ) -> Found[Match]:
        """Find the lines that match a regular expression, in the files that `find` gives.

        Args:
            context: How many lines to give before and after each match. They count towards the
                limit, but not the total.
            per_file: Give one result for each file, with no line or text.
        """

    def why_no_sandbox(self, roots: Sequence[Path]) -> str | None:
        """Say why commands can't be confined to these folders, or None if they can."""

    async def run(
        self,
        command: str,
        output: Callable[[bytes], None],
        sandbox: Sandbox | None = None,
        stdin: bytes | None = None,
    ) -> int:
        """Run a bash command in `cwd`, and return its exit code.

        What the command started ends with it, and also when this call is cancelled.
        """
