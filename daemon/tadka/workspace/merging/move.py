"""Moves a checkout's branch, index and files to a new commit, so that no kill leaves it half done.

All that is slow or may fail comes first, and away from the checkout: git writes the new files, with
their filters, to a folder in the git directory. What is left is to move the branch and rename
files. `last_step.py` does that in a process that outlives the daemon. If that process is killed
too, it is run again from the journal: at once, before the next move, or when a daemon starts.

The journal is in Tadka's home and not in the repository, where a command could have planted one.
"""

import hashlib
import json
import logging
import os
import secrets
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from tadka.workspace.git import plain
from tadka.workspace.git.checkout import GitError
from tadka.workspace.git.locks import WAIT_SECONDS, folder_locked
from tadka.workspace.git.program import git_command, git_environment, without_filters
from tadka.workspace.git.working import WorkingGit, joined
from tadka.workspace.merging import last_step
from tadka.workspace.merging.last_step import Journal, Stamps
from tadka.workspace.merging.repository import Repository

_START_SECONDS = 5
"""How long a starting daemon waits for a move that is still going on."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Move:
    """A new commit for the branch that a checkout is on, and what changes with it."""

    ref: str
    old: str | None
    new: str
    why: str
    """The line for the reflog."""
    index: tuple[str, ...]
    """Two trees, whose differences are applied to the index. One tree replaces the index."""
    removed: Stamps = field(default_factory=dict)
    written: Stamps = field(default_factory=dict)
    """The files to write from the new commit, each with the stamp that it must still have."""


@contextmanager
def turn(git: Repository) -> Iterator[int]:
    """Wait until nobody else commits, merges or discards in this repository. Yield the lock.

    That can take long, so it is not the lock that making a worktree waits for.
    """
    with folder_locked(git.common / "refs") as lock:
        _resume(_journal_path(git), git.env, lock)
        yield lock


def carry_out(git: Repository, move: Move) -> list[str]:
    """Make a move, or raise and change nothing. Return the files that could not follow it."""
    path = _journal_path(git)
    staging = git.common / f"tadka-{path.stem}-{secrets.token_hex(4)}"
    journal = Journal(str(git.folder), str(git.own), str(git.common), str(staging), **asdict(move))
    with turn(git) as lock:
        try:
            plain.write(path, json.dumps(asdict(journal)).encode())
            _stage(git, move, staging / "files")
        except OSError:
            _forget(path, journal)
            raise
        status, said = _run(path, journal, "begin", git.env, lock)
        if status not in (last_step.DONE, last_step.NOT_BEGUN):
            status, said = _run(path, journal, "resume", git.env, lock)
        if status not in (last_step.DONE, last_step.NOT_BEGUN):
            raise GitError(
                f"{git.folder} is only partly updated: {said or 'the step was killed'}. Tadka "
                "completes it before its next commit or merge there, or when it next starts."
            )
        _forget(path, journal)
    if status == last_step.NOT_BEGUN:
        raise GitError(f"Nothing was changed: {said}.")
    return said.split("\0")[:-1]


def resume_moves(home: Path, env: Mapping[str, str]) -> None:
    """Complete or take back each move that a killed process left."""
    for path in home.glob("moves/*.json"):
        try:
            common = Path(Journal.read(path).common)
            if not common.is_dir():
                path.unlink()
                continue
            with folder_locked(common / "refs", _START_SECONDS) as lock:
                _resume(path, env, lock)
        except (OSError, ValueError, TypeError) as error:
            logger.warning("Can't complete the merge or commit in %s: %s", path, error)


def _journal_path(git: Repository) -> Path:
    key = hashlib.sha256(os.fsencode(f"{git.home}\0{git.common}")).hexdigest()[:16]
    return git.home.resolve() / "moves" / f"{key}.json"


def _stage(git: Repository, move: Move, files: Path) -> None:
    files.mkdir(parents=True)
    if not move.written:
        return
    command: tuple[str, ...] = ("checkout-index", f"--prefix={files}/")
    if any(Path(path).name == ".gitattributes" for path in (*move.written, *move.removed)):
        # Git would go by the checkout's old attributes. In an empty folder it reads the index's.
        command = (f"--work-tree={files}", "checkout-index")
    with git.spare_index(move.new) as index:
        git.run(*command, "-z", "--stdin", stdin=joined(move.written), index=index)


def _resume(path: Path, env: Mapping[str, str], lock: int) -> None:
    if not path.exists():
        return
    journal = Journal.read(path)
    if os.path.isdir(journal.folder) and os.path.isdir(journal.own):
        status, said = _run(path, journal, "resume", env, lock)
        if status not in (last_step.DONE, last_step.NOT_BEGUN):
            raise GitError(
                f"An earlier merge or commit left {journal.folder} partly updated, and can't be "
                f"completed: {said or 'the step was killed'}. Fix that, and then try again."
            )
    _forget(path, journal)


def _run(
    path: Path, journal: Journal, how: str, env: Mapping[str, str], lock: int
) -> tuple[int, str]:
    """Run the last step, and return its exit status and output. It holds the lock while it runs."""
    # By the time that it refreshes the index, a filter's script may be the merged one.
    settings = WorkingGit(Path(journal.folder), env).fields("config", "-z", "--list", "--name-only")
    git = [*git_command([Path(journal.folder)], env), *without_filters(settings)]
    with TemporaryFile() as output:
        step = subprocess.Popen(
            [sys.executable, "-I", "-S", last_step.__file__, str(path), how, str(lock), *git],
            cwd=journal.folder,
            env=git_environment(env),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[lock],
            start_new_session=True,
        )
        with suppress(subprocess.TimeoutExpired):
            step.wait(WAIT_SECONDS)
        if step.returncode is None or step.returncode < 0:
            with suppress(OSError):  # A git that it started must not go on behind its back.
                os.killpg(step.pid, signal.SIGKILL)
        status = step.wait()
        output.seek(0)
        return status, os.fsdecode(output.read())


def _forget(path: Path, journal: Journal) -> None:
    path.unlink(missing_ok=True)
    for staging in Path(journal.common).glob(f"tadka-{path.stem}-*"):
        shutil.rmtree(staging, ignore_errors=True)
