"""Looks at the checkout that a worktree is to start from, and refuses one that won't do."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tadka.kernel.errors import ConfigError, UsageError
from tadka.workspace.git import plain, refs, status
from tadka.workspace.git.checkout import GitError, checkout_at
from tadka.workspace.git.working import WorkingGit
from tadka.workspace.paths import outside_program, repository
from tadka_protocol.text import name_some

_SINCE_2_31 = "--path-format=absolute"
"""An option that an older git repeats in its output, since it does not know it."""
_recent_enough: set[str] = set()
"""The git programs that are known to be 2.31 or later."""


@dataclass(frozen=True)
class Source:
    git: WorkingGit
    """Git at the top of the checkout."""
    commit: str
    branch: str | None

    def uncommitted_note(self) -> list[str]:
        """Say which of the checkout's changes a worktree will lack, if there are any."""
        if not (names := name_some(uncommitted_files(self.git, "normal"))):
            return []
        return [f"The uncommitted changes in {self.git.folder} are not in the worktree: {names}."]


def uncommitted_files(git: WorkingGit, untracked: Literal["normal", "all"]) -> list[str]:
    """List a checkout's changed and new files. With `normal`, a new folder is one entry."""
    options = "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", f"-u{untracked}"
    return [entry[3:] for entry in git.fields("status", *options)]


def read_source(cwd: Path, env: Mapping[str, str]) -> Source:
    """Find the commit and the branch that are checked out at a folder. This blocks."""
    if (top := repository(cwd)) is None:
        raise UsageError(
            f"A worktree needs a git repository, and {cwd} is in none. "
            "Run `git init` and commit, or start without a worktree."
        )
    if (program := outside_program("git", [top], env)) is None:
        raise ConfigError("A worktree needs git, which is not on the PATH. Install it.")
    if (doing := status.under_way(top)) and doing != "bisect":
        raise UsageError(
            f"A {doing} is in progress in {top}. "
            f"Finish it or run `git {doing} --abort`, and then ask for the worktree again."
        )
    git = WorkingGit(top, env)
    # In a small repository, starting git once more would add a sixth to the whole time.
    if program in _recent_enough and (checkout := checkout_at(top)):
        ref = plain.text(checkout.own / "HEAD").removeprefix(refs.SYMBOLIC)
        if refs.is_id(commit := refs.branches(checkout.common).get(ref, "")):
            return Source(git, commit, ref.removeprefix("refs/heads/"))
    try:
        found = git.text("rev-parse", _SINCE_2_31, "HEAD", "--symbolic-full-name", "HEAD", "--")
    except GitError as error:
        if "bad revision" not in str(error):
            raise
        raise UsageError(
            f"A worktree starts from a commit, and {top} has no commit yet. Make one first."
        ) from None
    commit, ref, *_ = found.split("\n")
    if commit == _SINCE_2_31:
        raise ConfigError("A worktree needs git 2.31 or later. Install a newer one.")
    _recent_enough.add(program)
    return Source(git, commit, ref.removeprefix("refs/heads/") if "/" in ref else None)
