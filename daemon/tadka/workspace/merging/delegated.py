"""The git side of a sub-agent's worktree. Everything here blocks.

The worktree starts from a snapshot: a draft commit with the parent's uncommitted work. It is leased
while the sub-agent works. At the end its branch is made anew without the snapshot, so that a merge
brings only the sub-agent's own work.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tadka.workspace.git.left_out import left_out
from tadka.workspace.git.snapshot import snapshot
from tadka.workspace.merging.discard import reset_to
from tadka.workspace.merging.repository import Repository
from tadka.workspace.worktrees.lease import Lease, end_lease, write_lease
from tadka_protocol.events import ChangedFile, Worktree

IsSecret = Callable[[str], bool]
"""Tests a path from the top of the repository."""


def snapshot_commit(git: Repository, head: str, is_secret: IsSecret) -> str:
    """Return a draft commit with a checkout's files as they are. Secrets stay as in `head`."""
    tree, _ = snapshot(git, lambda path: not is_secret(path))
    if secrets := {path: c.old for path, c in git.changes(head, tree).items() if is_secret(path)}:
        tree = git.tree_with(tree, secrets)
    return git.draft_commit(tree, [head], "The files as they were when this task began")


def commit_own_work(
    parent: Repository, worktree: Worktree, lease: Lease, message: str, is_secret: IsSecret
) -> tuple[list[ChangedFile], dict[str, str]]:
    """Make what differs from the snapshot the last commit of the branch, and end the lease.

    Return the files, and why any other work is left out. After a kill, it can be done again.
    """
    git, start = replace(parent, folder=Path(worktree.path)), worktree.start
    tree, untracked = snapshot(git, lambda path: not is_secret(path))
    others = left_out(git, untracked)
    if not lease.tip:
        lease = replace(lease, tree=tree, tip=_own_commit(git, worktree, tree, message))
        write_lease(git.folder, lease)
    if git.commit_at("HEAD") != lease.tip:
        reset_to(git, worktree.branch, lease.tip, lease.tree)
    files = git.counted(start, lease.tree)
    end_lease(git.folder)
    return files, others


def _own_commit(git: Repository, worktree: Worktree, tree: str, message: str) -> str:
    """Return a draft with what differs from the snapshot, or the snapshot if nothing does.

    If some of those files had uncommitted changes in the snapshot, a draft with these comes first.
    """
    if not (changes := git.changes(start := worktree.start, tree)):
        return start
    tip = git.text("rev-parse", f"{start}^")
    before = git.tree_with(tip, {path: change.old for path, change in changes.items()})
    if before != git.tree_of(tip):
        tip = git.draft_commit(before, [tip], f"Uncommitted work that {worktree.branch} builds on")
    after = git.tree_with(before, {path: change.new for path, change in changes.items()})
    log = ("log", "--reverse", "--first-parent", "--no-show-signature", "--format=%B")
    return git.draft_commit(after, [tip], git.text(*log, f"{start}..HEAD", "--").strip() or message)
