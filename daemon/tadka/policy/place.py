"""Where a session works, with every link followed: what paths in rules are judged against."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.sandbox import PROTECTED, Paths
from tadka.kernel.workspace import Workspace

_RUN_AT_LOGIN = (
    *(".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile"),
    *(".gitconfig", ".config/git", ".config/fish"),
)


@dataclass(frozen=True)
class Place:
    roots: tuple[Path, ...]
    """The session's folder, then those that were added to it."""
    user: Path
    home: Path
    """Tadka's."""

    @classmethod
    def of(cls, workspace: Workspace, added: Iterable[str], home: Path) -> "Place":
        user = workspace.resolve("~") if workspace.env.get("HOME") else Path.home()
        return cls((workspace.cwd, *map(Path, added)), user, home)

    @property
    def cwd(self) -> Path:
        return self.roots[0]

    def holds(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self.roots)

    def glob(self, scope: str) -> str:
        """A scope is relative to the session's folder, unless it starts with / or ~/.

        Its own links are not followed: a link made later must not widen a rule.
        """
        root = self.user if scope == "~" or scope.startswith("~/") else self.cwd
        rest = "" if scope == "~" else scope.removeprefix("~/")
        return posixpath.normpath(posixpath.join(escape(root), rest))

    def under(self, scopes: Iterable[str]) -> tuple[str, ...]:
        """Globs for the scopes, and for everything in a folder that they match."""
        return tuple(
            each for glob in map(self.glob, scopes) for each in (glob, posixpath.join(glob, "**"))
        )

    def protected(self, workspace: Workspace) -> Paths:
        """What other programs take code from, and what such a name is a link to."""
        named = [self.home, self.home / "settings.json", *(self.user / n for n in _RUN_AT_LOGIN)]
        named += [root / name for root in self.roots for name in PROTECTED]
        named += [root / ".git/hooks" for root in self.roots]
        scopes = {escape(each) for path in named for each in (path, _target(path, workspace))}
        scopes |= {f"{escape(root)}/**/{name}" for root in self.roots for name in PROTECTED}
        return Paths(self.under(sorted(scopes)))


def _target(path: Path, workspace: Workspace) -> Path:
    try:
        return workspace.resolve(path)
    except ToolError:  # A loop of links leads to nothing that could be run.
        return path


def escape(path: Path) -> str:
    from wcmatch import glob

    return glob.escape(str(path))
