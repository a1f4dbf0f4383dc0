"""Reads the branch and the state of a git checkout, without running anything that it names."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from tadka.workspace import process
from tadka.workspace.git.program import git_command, git_environment, without_filters
from tadka.workspace.project import read_pointer

MAX_SECONDS = 0.5
"""How long a prompt waits for git."""
_MAX_OUTPUT = 1_000_000
_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
_CONFLICTS = ("DD", "AU", "UD", "UA", "DU", "AA", "UU")
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "-unormal")


def position(checkout: Path) -> str:
    """Say which branch is checked out, and whether a merge or the like is under way."""
    if branch := present_branch(checkout):
        where = f"On the branch {branch}"
    elif re.fullmatch("[0-9a-f]{40,64}", read_pointer(_git_directory(checkout) / "HEAD")):
        where = "On no branch"
    else:
        where = "On an unknown branch"
    doing = under_way(checkout)
    return f"{where}, in the middle of a {doing}." if doing else f"{where}."


def present_branch(checkout: Path) -> str | None:
    """Return the branch that is checked out, if git's files name one."""
    head = read_pointer(_git_directory(checkout) / "HEAD")
    branch = re.fullmatch(r"ref: refs/heads/([^\s.]\S{,199})", head)
    return branch[1] if branch else None


def under_way(checkout: Path) -> str:
    """Name the merge, rebase or the like that a checkout is in the middle of, or return ""."""
    folder = _git_directory(checkout)
    return next((what for name, what in _UNDER_WAY.items() if os.path.exists(folder / name)), "")


def _git_directory(checkout: Path) -> Path:
    return checkout / (read_pointer(checkout / ".git").removeprefix("gitdir: ") or ".git")


async def changes(checkout: Path, env: Mapping[str, str]) -> str:
    """Count what is not committed. Return "" if git is missing, fails or takes too long."""
    try:
        git = await asyncio.to_thread(git_command, [checkout], env)
        async with asyncio.timeout(MAX_SECONDS):
            names = await _output([*git, "config", "-z", "--list", "--name-only"], checkout, env)
            entries = await _output([*git, *without_filters(names), *_STATUS], checkout, env)
    except OSError:  # A timeout is one too.
        return ""
    counts = Counter(_kind(entry[:2]) for entry in entries)
    listed = ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items()))
    return f"Not committed: {listed}." if listed else "The working tree is clean."


def _kind(code: str) -> str:
    if code in _CONFLICTS:
        return "in conflict"
    return "untracked" if code == "??" else "changed"


async def _output(argv: list[str], checkout: Path, env: Mapping[str, str]) -> list[str]:
    """Run git, and return the items that it ends with NULs. Raise `OSError` if it fails."""
    kept = bytearray()

    def keep(data: bytes) -> None:
        kept.extend(data[: _MAX_OUTPUT - len(kept)])

    code = await process.run(argv, checkout, git_environment(env), keep, lambda _: None)
    if code or len(kept) == _MAX_OUTPUT:
        raise OSError("git failed, or said too much")
    return os.fsdecode(bytes(kept)).split("\0")[:-1]
