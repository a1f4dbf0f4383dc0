"""The seam between tools and the machine: a folder, its files and its processes."""

from pathlib import Path
from typing import Protocol


class Workspace(Protocol):
    @property
    def cwd(self) -> Path:
        """The session's folder, resolved."""

    def resolve(self, path: str | Path) -> Path:
        """The absolute path that `path` leads to, with every link followed."""
