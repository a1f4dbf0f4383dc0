"""Keeps a worktree from being left half made or half removed. Everything here blocks.

Whoever makes or removes the worktree NAME first claims it, by locking a new file `.NAME.claim`
beside it, and deletes that file at the end. The system drops the lock if the process dies. So a
claim that nobody has locked marks debris, which `sweep` clears away.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tadka.workspace.git.working import WorkingGit
from tadka.workspace.home_folders import remove_folder
from tadka.workspace.worktrees.names import PREFIX
from tadka.workspace.worktrees.record import common_directory


@contextmanager
def taking_turns(git: WorkingGit) -> Iterator[None]:
    """Wait for others who change the repository's list of worktrees. Git fails on half an entry."""
    descriptor = os.open(common_directory(git.folder), os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems can't lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class Claim:
    """The sole right to make or remove one worktree. Take it inside `taking_turns`."""

    def __init__(self, git: WorkingGit, path: Path, commit: str) -> None:
        """Claim a folder. Its branch goes with it only if that is at `commit`."""
        self.git, self.path, self._commit = git, path, commit
        path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        self._file = _claim_file(path).open("xb", buffering=0)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX)
            self._file.write(commit.encode())
        except OSError:
            self.release()
            raise

    def release(self) -> None:
        """Give up the claim, and leave the worktree as it is."""
        _claim_file(self.path).unlink()
        self._file.close()

    def destroy(self) -> None:
        """Remove the worktree, and give up the claim. If that fails, a sweep tries again."""
        with self._file:
            remove_folder(self.path)  # This is the slow part, so others need not wait for it.
            with taking_turns(self.git):
                _destroy(self.git, self.path, self._commit)


def is_claimed(path: Path) -> bool:
    return os.path.lexists(_claim_file(path))


def sweep(git: WorkingGit, folder: Path) -> None:
    """Clear away what dead processes left in a repository's folder. Call it in `taking_turns`."""
    for claim in [*folder.glob(".?*.claim")]:
        with suppress(OSError), claim.open("rb") as file:  # It is in use, or it can wait.
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(file.fileno()).st_nlink:  # It was not released just now.
                _destroy(git, folder / claim.stem[1:], file.read().decode())


def listed(git: WorkingGit) -> dict[Path, dict[str, str]]:
    """Return what git says of each of the repository's worktrees: `branch`, `locked` and so on."""
    records = git.text("worktree", "list", "--porcelain").strip().split("\n\n")
    entries = [dict(line.partition(" ")[::2] for line in each.split("\n")) for each in records]
    return {Path(entry["worktree"]): entry for entry in entries}


def tip_of(git: WorkingGit, revision: str) -> str:
    """Return the id of a commit, or "" if there is none of that name."""
    asked = "rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}"
    return git.run(*asked, accept=(0, 1)).stdout.decode().strip()


def _destroy(git: WorkingGit, path: Path, commit: str) -> None:
    remove_folder(path)
    if path in listed(git):
        git.run("worktree", "remove", "--force", "--force", str(path))
    if commit and tip_of(git, f"refs/heads/{PREFIX}{path.name}") == commit:
        git.run("branch", "-D", f"{PREFIX}{path.name}")
    _claim_file(path).unlink()


def _claim_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.claim")
