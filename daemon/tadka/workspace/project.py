"""Finds the project that a folder belongs to: the git repository that its worktrees share."""

import os
import re
from pathlib import Path

from tadka.workspace.paths import repository

_MAX_POINTER = 8_192


def project_of(folder: Path) -> Path:
    """Return the path that names the project of a folder, which has no link in it.

    That is the repository's main checkout, or the repository itself if it is bare. A folder that
    is in no repository is a project of its own.
    """
    if (checkout := repository(folder)) is None:
        return folder
    if (shared := _shared_repository(checkout)) is None:
        return checkout
    return shared.parent if shared.name == ".git" else _submodule_of(shared) or shared


def place_in_project(folder: Path) -> Path:
    """Return a name for a folder that is the same in each worktree of its project."""
    return project_of(folder) / folder.relative_to(repository(folder) or folder)


def _shared_repository(checkout: Path) -> Path | None:
    """Return the repository of a linked worktree, or None for any other checkout.

    Anyone can write a `.git` file that points at a repository. So the repository must point back,
    from its own list of worktrees.
    """
    pointer = read_pointer(checkout / ".git")
    if not pointer.startswith("gitdir: "):
        return None
    entry = Path(os.path.realpath(checkout / pointer.removeprefix("gitdir: ")))
    shared, back = entry.parent.parent, read_pointer(entry / "gitdir")
    is_repository = os.path.isfile(shared / "HEAD") and os.path.isdir(shared / "objects")
    is_listed = back and os.path.realpath((entry / back).parent) == str(checkout)
    return shared if entry.parent.name == "worktrees" and is_repository and is_listed else None


def _submodule_of(shared: Path) -> Path | None:
    """Return the checkout of a submodule's git directory. Again, each must point at the other."""
    if not (named := re.search(r"^\tworktree = (.+)", read_pointer(shared / "config"), re.M)):
        return None
    checkout = Path(os.path.realpath(shared / named[1].strip('"')))
    pointer = read_pointer(checkout / ".git").removeprefix("gitdir: ")
    return checkout if pointer and os.path.realpath(checkout / pointer) == str(shared) else None


def read_pointer(path: Path) -> str:
    """Read one of git's files that hold a path. Return "" if it is no such file."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            data = file.read(_MAX_POINTER)
    except OSError:
        return ""
    return "" if b"\0" in data else os.fsdecode(data).rstrip("\r\n")
