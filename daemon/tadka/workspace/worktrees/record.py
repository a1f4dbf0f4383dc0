"""Knows Tadka's worktrees by the record that each has in its own git directory. No git is run."""

import os
from pathlib import Path

from pydantic import ValidationError

from tadka.workspace.git.checkout import pointed_at
from tadka.workspace.home_folders import name_for
from tadka.workspace.paths import repository
from tadka.workspace.project import project_of, read_pointer
from tadka_protocol.events import Worktree

_RECORD = "tadka.json"


def worktree_at(folder: Path) -> Worktree | None:
    """Return the worktree that a folder is in, if Tadka made it."""
    if (top := repository(folder)) is None or not os.path.isfile(f"{top}/.git"):
        return None
    try:
        record = Worktree.model_validate_json(read_pointer(pointed_at(top) / _RECORD))
    except (OSError, ValidationError):
        return None
    is_listed = project_of(top) != top
    return record.model_copy(update={"path": str(top)}) if is_listed else None


def write_record(worktree: Worktree) -> None:
    (pointed_at(Path(worktree.path)) / _RECORD).write_text(worktree.model_dump_json(), "utf-8")


def users_checkout(worktree: Worktree) -> Path | None:
    """Return the top of the checkout that a worktree came from, or else of the main one."""
    path = Path(worktree.path)
    for top in (repository(Path(worktree.origin)), project_of(path)):
        is_checkout = top != path and os.path.lexists(f"{top}/.git")
        if top and is_checkout and _is_same_repository(top, path):
            return top
    return None


def in_users_checkout(folder: Path) -> Path:
    """Return the user's own copy of a folder in one of Tadka's worktrees. Any other is its own."""
    if (worktree := worktree_at(folder)) and (checkout := users_checkout(worktree)):
        return checkout / folder.relative_to(worktree.path)
    return folder


def folder_name(top: Path) -> str:
    """Name the folder that holds all of the worktrees of a checkout's repository."""
    common = common_directory(top)
    name = common.parent.name if common.name.startswith(".") else common.name.removesuffix(".git")
    return f"{name[:40]}-{name_for(common)[:8]}"


def common_directory(top: Path) -> Path:
    """Return the git directory that a checkout shares with all of its repository's worktrees."""
    if not os.path.isfile(top / ".git"):
        return Path(os.path.realpath(top / ".git"))
    own = pointed_at(top)
    return own.parent.parent if own.parent.name == "worktrees" else own


def _is_same_repository(top: Path, worktree: Path) -> bool:
    if os.path.isfile(worktree / ".git"):
        return common_directory(top) == common_directory(worktree)
    return folder_name(top) == worktree.parent.name
