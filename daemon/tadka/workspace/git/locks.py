"""Lets Tadka's threads and processes take turns in a repository."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tadka.workspace.git.checkout import GitError

WAIT_SECONDS = 600
_held: dict[tuple[int, Path], int] = {}
"""The descriptor of each lock, by its thread and its folder."""


@contextmanager
def folder_locked(folder: Path, seconds: float = WAIT_SECONDS) -> Iterator[int]:
    """Lock a folder, so that no lock file can be left behind. A thread may lock it again."""
    if (key := (threading.get_ident(), folder)) in _held:
        yield _held[key]
        return
    _held[key], deadline = os.open(folder, os.O_RDONLY), time.monotonic() + seconds
    try:
        while not _try_lock(_held[key]):
            if time.monotonic() > deadline:
                raise GitError(f"Another task of Tadka's still holds {folder}. Try again later.")
            time.sleep(0.005)
        yield _held[key]
    finally:
        os.close(_held.pop(key))


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)  # Some network file systems can't lock one.
    return True
