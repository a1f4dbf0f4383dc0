"""The last step of a move: a program of its own, which imports nothing of Tadka's to start quickly.

    python last_step.py JOURNAL begin|resume LOCK GIT...

Moving the branch decides. Until then nothing has changed, and there is nothing to take back. After
it, the files and the index follow. Each file is replaced in one rename, and only if it is as the
journal saw it. So the step can be run again after a kill, and never overwrites the user's work.
"""

import errno
import json
import os
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

DONE, NOT_BEGUN, UNFINISHED = 0, 3, 4
"""The exit statuses. After `DONE` the output lists the files that were left alone."""
Stamps = dict[str, list[int]]
_LOCK_SECONDS = 2


@dataclass(frozen=True)
class Journal:
    """A `Move`, with the places where it happens."""

    folder: str
    own: str
    common: str
    staging: str
    ref: str
    old: str | None
    new: str
    why: str
    index: tuple[str, ...]
    removed: Stamps
    written: Stamps

    @classmethod
    def read(cls, path: Path) -> "Journal":
        return cls(**json.loads(path.read_bytes()))


def stamp(path: Path) -> list[int]:
    """Return numbers that change when a file does. A folder, or a file behind a link, has none."""
    with suppress(OSError):
        status = path.lstat()
        if not stat.S_ISDIR(status.st_mode) and path.parent.resolve() == path.parent:
            return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode]
    return []


class _Step:
    def __init__(self, journal: Journal, lock: int, git: list[str]) -> None:
        self.journal, self.lock, self.command = journal, lock, git
        self.folder, self.staging = Path(journal.folder), Path(journal.staging)
        self.index, self.index_lock = Path(journal.own, "index"), Path(journal.own, "index.lock")
        self.draft = Path(journal.own, f"{self.staging.name}.index")
        self.may_have_begun = self.staging / "begun"

    def begin(self) -> list[str]:
        journal = self.journal
        with self.index_locked():
            if self.head_ref() != journal.ref or self.head() != journal.old:
                raise OSError("someone else has just moved the branch. Try again")
            self.draft_index()
            for name, known in (journal.removed | journal.written).items():
                if stamp(self.folder / name) != known:
                    raise OSError(f"{name} has just been changed. Try again")
            self.may_have_begun.touch()
            update = ("update-ref", "-m", journal.why, journal.ref, journal.new, journal.old or "")
            # This git shares the lock, so that nobody resumes while it may still move the branch.
            done = self.git(*update, keeps=(self.lock,))
            if done.returncode < 0:
                self.remove_ref_locks()
            if done.returncode and self.head() != journal.new:
                self.may_have_begun.unlink()
                raise _failure(done)
            return self.follow()

    def resume(self) -> list[str] | None:
        """Complete a move that began. Return None if it never did, or the user has gone on."""
        with suppress(FileNotFoundError):
            if self.index_lock.read_bytes() == os.fsencode(self.staging):
                if self.may_have_begun.exists():
                    self.remove_ref_locks()
                self.index_lock.unlink()
        self.remove_draft()
        is_moved = (self.head_ref(), self.head()) == (self.journal.ref, self.journal.new)
        if not (self.may_have_begun.exists() and is_moved):
            return None
        with self.index_locked():
            try:
                self.draft_index()
            except _Refused:  # The user has since staged one of the files, and that stays.
                self.remove_draft()
            return self.follow()

    def follow(self) -> list[str]:
        """Bring the files and the index to the new commit. Return the files that were left."""
        journal = self.journal
        left = [name for name, known in journal.removed.items() if not self.remove(name, known)]
        left += [name for name, known in journal.written.items() if not self.write(name, known)]
        if self.draft.exists():
            self.git("update-index", "-q", "--refresh")  # Without this, git is only slower once.
            os.replace(self.draft, self.index)
        return left

    def remove(self, name: str, known: list[int]) -> bool:
        path = self.folder / name
        if now := stamp(path):
            if now != known:
                return False
            path.unlink()
        with suppress(OSError):  # A folder goes only if it is empty.
            if path.parent.resolve() == path.parent:
                if path.is_dir():  # It is a submodule's.
                    path.rmdir()
                for folder in Path(name).parents[:-1]:
                    (self.folder / folder).rmdir()
        return True

    def write(self, name: str, known: list[int]) -> bool:
        path, staged = self.folder / name, self.staging / "files" / name
        if not os.path.lexists(staged):  # It was moved before a kill.
            return True
        if stamp(path) != known or path.parent.resolve() != path.parent:
            return False
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if staged.is_dir() and not staged.is_symlink():  # It stands for a submodule.
                if known:
                    path.unlink()
                path.mkdir(exist_ok=True)
                return True
            if not known:
                for folder, _, _ in os.walk(path, topdown=False):
                    os.rmdir(folder)
            _rename(staged, path)
        except OSError as error:
            if error.errno in (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENOTEMPTY):
                return False  # The user has put something in the way.
            raise
        return True

    def draft_index(self) -> None:
        with suppress(FileNotFoundError):  # Nothing was ever staged.
            shutil.copy2(self.index, self.draft)
        trees = self.journal.index
        done = self.git("read-tree", "-i", "-m" if trees[1:] else "--reset", *trees)
        if done.returncode:
            raise _failure(done)

    def remove_draft(self) -> None:
        self.draft.unlink(missing_ok=True)
        Path(f"{self.draft}.lock").unlink(missing_ok=True)

    @contextmanager
    def index_locked(self) -> Iterator[None]:
        """Take git's lock on the index. What it holds tells a later run that it is this move's."""
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            with suppress(FileExistsError):
                lock = os.open(self.index_lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
                break
            if time.monotonic() > deadline:
                raise OSError(
                    f"another git process holds {self.index_lock}. If none is running, remove it"
                )
            time.sleep(0.02)
        try:
            os.write(lock, os.fsencode(self.staging))
            yield
        finally:
            self.remove_draft()
            self.index_lock.unlink(missing_ok=True)

    def remove_ref_locks(self) -> None:
        """Remove the locks that git had taken, if it was killed while it moved the branch."""
        journal = self.journal
        for lock in (Path(journal.common, f"{journal.ref}.lock"), Path(journal.own, "HEAD.lock")):
            with suppress(FileNotFoundError):
                if lock.read_bytes().strip() in (b"", journal.new.encode()):
                    lock.unlink()

    def head_ref(self) -> str:
        return self.answer("symbolic-ref", "--quiet", "HEAD") or "HEAD"

    def head(self) -> str | None:
        return self.answer("rev-parse", "--quiet", "--verify", "HEAD") or None

    def answer(self, *args: str) -> str:
        if (done := self.git(*args)).returncode not in (0, 1):
            raise _failure(done)
        return os.fsdecode(done.stdout).strip()

    def git(self, *args: str, keeps: tuple[int, ...] = ()) -> subprocess.CompletedProcess[bytes]:
        env = os.environ | {"GIT_INDEX_FILE": str(self.draft)}
        return subprocess.run([*self.command, *args], env=env, capture_output=True, pass_fds=keeps)


class _Refused(OSError):
    """Git would have had to overwrite something that is staged."""


def _failure(done: subprocess.CompletedProcess[bytes]) -> OSError:
    said = " ".join(done.stderr.decode(errors="replace").split())[:500].rstrip(".")
    kind = _Refused if "would be overwritten" in said else OSError
    return kind(said.removeprefix("fatal: ").removeprefix("error: ") or "git was killed")


def _rename(staged: Path, path: Path) -> None:
    try:
        os.replace(staged, path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        near = path.with_name(".tadka-move.tmp")  # The git directory is on another disk.
        try:
            near.unlink(missing_ok=True)
            shutil.copy2(staged, near, follow_symlinks=False)
            os.replace(near, path)
        finally:
            near.unlink(missing_ok=True)
        staged.unlink()


def _main(journal: str, how: str, lock: str, *git: str) -> int:
    step = _Step(Journal.read(Path(journal)), int(lock), [*git])
    try:
        left = step.begin() if how == "begin" else step.resume()
    except OSError as error:
        status, said = UNFINISHED if step.may_have_begun.exists() else NOT_BEGUN, str(error)
    else:
        status, said = DONE, "".join(f"{name}\0" for name in left or ())
        if left is None:
            status, said = NOT_BEGUN, "it was interrupted. Try again"
    with suppress(OSError):  # The disk may be full.
        os.write(1, os.fsencode(said))
    return status


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
