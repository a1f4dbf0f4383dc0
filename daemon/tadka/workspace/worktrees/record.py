"""Knows Tadka's worktrees by the record that each has in its own git directory. No git is run."""

import os
from dataclasses import dataclass
from pathlib import Path

from tadka.kernel.errors import ConfigError
from tadka.workspace.git import plain
from tadka.workspace.git.checkout import common_directory, pointed_at
from tadka.workspace.git.origin import WORKTREE_RECORD, read_record
from tadka.workspace.home_folders import name_for
from tadka.workspace.paths import repository
from tadka.workspace.project import project_of
from tadka.workspace.worktrees.names import PREFIX
from tadka_protocol.events import Worktree

_USERS_COMMIT = "tadka-users-commit"
_MAX_KNOWN = 1_000


def worktree_at(folder: Path) -> Worktree | None:
    """Return the worktree that a folder is in, if Tadka made it."""
    if (top := repository(folder)) is None or (record := read_record(top)) is None:
        return None
    is_listed = project_of(top) != top
    return record.model_copy(update={"path": str(top)}) if is_listed else None


def setup_file(worktree: Worktree) -> Path:
    """Return the file that is there until the `worktreeCreated` hooks have been seen to.

    It is empty until they have run. If one fails, it holds the failure until the model is told.
    """
    return pointed_at(Path(worktree.path)) / "tadka-setup"


def holds_only_users_commit(worktree: Worktree) -> bool:
    """Whether a worktree was made with nothing in it that an agent may have written."""
    return (pointed_at(Path(worktree.path)) / _USERS_COMMIT).exists()


def write_record(worktree: Worktree, *, is_users_commit: bool) -> None:
    setup_file(worktree).touch()
    if is_users_commit:
        (pointed_at(Path(worktree.path)) / _USERS_COMMIT).touch()
    record = pointed_at(Path(worktree.path)) / WORKTREE_RECORD
    record.write_text(worktree.model_dump_json(), "utf-8")


def users_checkout(worktree: Worktree) -> Path | None:
    """Return the top of the checkout that a worktree came from, or else of the main one."""
    path = Path(worktree.path)
    for top in (repository(Path(worktree.origin)), project_of(path)):
        is_checkout = top != path and os.path.lexists(f"{top}/.git")
        if top and is_checkout and _is_same_repository(top, path):
            return top
    return None


def is_in_its_place(worktree: Worktree, checkout: Path) -> bool:
    """Whether a worktree's folder and branch are named as Tadka names those of this repository."""
    path = Path(worktree.path)
    return path.parent.name == folder_name(checkout) and worktree.branch == PREFIX + path.name


@dataclass(frozen=True)
class CheckoutPair:
    """The top of one of Tadka's worktrees, and that of the user's checkout which it came from."""

    worktree: Path
    checkout: Path


_known: dict[Path, tuple[list[int], CheckoutPair]] = {}


def checkout_pair_at(folder: Path) -> CheckoutPair | None:
    """Return the worktree that a folder is in, and its checkout. The answer is remembered."""
    if (top := repository(folder)) is None or not os.path.isfile(f"{top}/.git"):
        return None
    stamp = plain.stamp(f"{top}/.git")  # Git rewrites that file when either of them has moved.
    was, pair = _known.get(top, (None, None))
    if pair and was == stamp and os.path.lexists(f"{pair.checkout}/.git"):
        return pair
    if not (worktree := worktree_at(top)) or not (checkout := users_checkout(worktree)):
        return None
    if len(_known) >= _MAX_KNOWN:
        _known.clear()
    _known[top] = stamp, (pair := CheckoutPair(top, checkout))
    return pair


def in_users_checkout(folder: Path) -> Path:
    """Return the user's own copy of a folder in one of Tadka's worktrees. Any other is its own."""
    return (
        moved(folder, pair.worktree, pair.checkout)
        if (pair := checkout_pair_at(folder))
        else folder
    )


def moved(path: Path, old: Path, new: Path) -> Path:
    """Return the same place under the folder `new`, for a path that is under `old`."""
    return new / path.relative_to(old) if path.is_relative_to(old) else path


def place_in(worktree: Worktree, cwd: Path, name: str) -> str:
    """Return what a path, as named in the folder `cwd`, means in a worktree made from there."""
    path = Path(os.path.realpath(cwd / os.path.expanduser(name)))
    return str(moved(path, repository(cwd) or cwd, Path(worktree.path)))


def usual_folder(home: Path) -> Path:
    """Return where worktrees are kept by default: beside the home, which sessions can't see."""
    return Path(f"{home}-worktrees")


def checked_folder(folder: Path, home: Path) -> Path:
    """Resolve the folder of all worktrees, and refuse one in which sessions could not work."""
    if (folder := Path(os.path.realpath(folder))).is_relative_to(home):
        raise ConfigError(
            "`worktreeFolder` is inside Tadka's home, which sessions can't use. "
            f"Set it to a folder outside {home}."
        )
    return folder


def folder_name(top: Path) -> str:
    """Name the folder that holds all of the worktrees of a checkout's repository."""
    common = common_directory(top)
    name = common.parent.name if common.name.startswith(".") else common.name.removesuffix(".git")
    return f"{name[:40]}-{name_for(common)[:8]}"


def _is_same_repository(top: Path, worktree: Path) -> bool:
    if os.path.isfile(worktree / ".git"):
        return common_directory(top) == common_directory(worktree)
    return folder_name(top) == worktree.parent.name
