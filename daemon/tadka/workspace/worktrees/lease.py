"""Marks a worktree as a sub-agent's, from when it is made until its work is committed.

Git's lock goes with the lease, and keeps the worktree from being removed. It is not the mark
itself, since anyone may unlock a worktree, or lock one for a reason of their own.
"""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tadka.workspace.git import plain
from tadka.workspace.git.checkout import GitError, pointed_at

_LEASE = "tadka-lease"


@dataclass(frozen=True)
class Lease:
    session_id: str
    """The root session of the sub-agent."""
    process: int = field(default_factory=os.getpid)
    tree: str = ""
    """The files as the sub-agent left them, once it has ended."""
    tip: str = ""
    """The commit that was made of them, which the branch is about to move to."""


def lease_of(top: Path) -> Lease | None:
    text = plain.read(pointed_at(top) / _LEASE) if os.path.isfile(top / ".git") else None
    return Lease(**json.loads(text)) if text else None


def write_lease(top: Path, lease: Lease) -> None:
    plain.write(pointed_at(top) / _LEASE, json.dumps(asdict(lease)).encode())
    reason = f"a sub-agent works there, for {lease.session_id}"
    plain.write(pointed_at(top) / "locked", reason.encode())


def end_lease(top: Path) -> None:
    for name in ("locked", _LEASE):
        (pointed_at(top) / name).unlink(missing_ok=True)


def end_if_stale(top: Path, is_in_run: Callable[[str], bool | None]) -> None:
    """End a lease that a kill has left. `is_in_run` gives None for a session that is not known."""
    if lease := lease_of(top):
        in_run = is_in_run(lease.session_id)
        if not (_is_other_process(lease.process) if in_run is None else in_run):
            end_lease(top)


def check_not_leased(top: Path) -> None:
    if lease := lease_of(top):
        raise GitError(
            f"A sub-agent of the session {lease.session_id} works in {top}. Wait for that "
            "session's run, or cancel it. If it has ended, /worktrees frees the worktree."
        )


def _is_other_process(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return pid != os.getpid()
