"""Which sessions belong to a project: a git repository with all its worktrees, or a lone folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from tadka.workspace.git.checkout import common_directory
from tadka.workspace.paths import repository
from tadka.workspace.project import place_in_project, project_of, read_pointer
from tadka_protocol.methods import SessionInfo


@dataclass(frozen=True)
class Place:
    """A folder whose sessions are listed. It is the same place in each checkout of its project."""

    folder: Path
    in_project: Path
    """Its name in the project, as `place_in_project` gives it."""
    only_here: bool = False
    """Whether to leave out the sessions that were started in another checkout."""

    def folders(self) -> list[str]:
        """Return the folder in each checkout that there is by now."""
        if self.only_here:
            return [str(self.folder)]
        inside = self.folder.relative_to(repository(self.folder) or self.folder)
        return [str(top / inside) for top in project_folders(self.folder)]

    def has(self, info: SessionInfo, in_project: Path) -> bool:
        """Return whether a session is one of this place's. `in_project` is its `place_of_start`."""
        is_here = str(self.folder) in (info.cwd, started_in(info))
        return is_here or (not self.only_here and in_project == self.in_project)


def place_of_start(info: SessionInfo) -> Path:
    """Return the name that a session's first folder has in its project. This reads the disk."""
    return place_in_project(Path(started_in(info)))


def started_in(info: SessionInfo) -> str:
    """Return the user's own folder that a session was started in. It outlasts a worktree."""
    return info.worktree.origin if info.worktree else info.cwd


def project_folders(folder: Path) -> list[Path]:
    """Return the top folder of each checkout of a folder's project."""
    if (top := repository(folder)) is None:
        return [folder]
    entries = common_directory(top).glob("worktrees/*/gitdir")
    linked = (entry.parent / pointer for entry in entries if (pointer := read_pointer(entry)))
    tops = (Path(os.path.realpath(each.parent)) for each in linked)
    return [*dict.fromkeys([top, project_of(top), *tops])]


def is_in_project(info: SessionInfo, tops: list[Path]) -> bool:
    """Return whether a session was started in one of these checkouts, and in no nested one."""
    folder = Path(started_in(info))
    return (repository(folder) or folder) in tops
