"""The git side of a sub-agent's worktree. Everything here blocks.

The worktree starts from a snapshot: a draft commit with the parent's uncommitted work. It is locked
while the sub-agent works. At the end its branch is made anew without the snapshot, so that a merge
brings only the sub-agent's own work.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tadka.workspace.git.checkout import GitError
from tadka.workspace.git.left_out import left_out
from tadka.workspace.git.snapshot import snapshot
from tadka.workspace.git.working import WorkingGit
from tadka.workspace.merging.discard import Loss, discard
from tadka.workspace.merging.repository import Repository
from tadka.workspace.merging.work import Work
from tadka_protocol.events import ChangedFile, Worktree

IsSecret = Callable[[str], bool]
"""Tests a path from the top of the repository."""


def snapshot_commit(git: Repository, head: str, is_secret: IsSecret) -> str:
    """Return a draft commit with a checkout's files as they are. Secrets stay as in `head`."""
    tree, _ = snapshot(git, lambda path: not is_secret(path))
    if secrets := {path: c.old for path, c in git.changes(head, tree).items() if is_secret(path)}:
        tree = git.tree_with(tree, secrets)
    return git.draft_commit(tree, [head], "The files as they were when this task began")


def lock(_: WorkingGit, worktree: WorkingGit) -> list[str]:
    """Keep a new worktree from being cleared away. This is a `Wanted.fill`."""
    worktree.run("worktree", "lock", "--reason", "a sub-agent works there", str(worktree.folder))
    return []


def unlock(git: WorkingGit, worktree: Worktree) -> bool:
    """Unlock a worktree, and return whether it was locked."""
    return not git.run("worktree", "unlock", worktree.path, accept=(0, 128)).returncode


def commit_own_work(
    parent: Repository, worktree: Worktree, message: str, is_secret: IsSecret
) -> tuple[list[ChangedFile], dict[str, str]]:
    """Make what differs from the snapshot the last commit of the branch.

    If some of those files had uncommitted changes in the snapshot, a commit with these comes first.
    Return the files, and why any other work is left out.
    """
    git, start = replace(parent, folder=Path(worktree.path)), worktree.start
    tree, untracked = snapshot(git, lambda path: not is_secret(path))
    others = left_out(git, untracked)
    work = Work(git.head_ref(), (git.text("rev-parse", "HEAD"),), tree, is_committed=False)
    tip = start
    if changes := git.changes(start, tree):
        tip = git.text("rev-parse", f"{start}^")
        before = git.tree_with(tip, {path: change.old for path, change in changes.items()})
        if before != git.tree_of(tip):
            tip = _commit(git, before, tip, f"Uncommitted work that {worktree.branch} builds on")
        after = git.tree_with(before, {path: change.new for path, change in changes.items()})
        log = ("log", "--reverse", "--first-parent", "--no-show-signature", "--format=%B")
        tip = _commit(git, after, tip, git.text(*log, f"{start}..HEAD", "--").strip() or message)
    if changes or work.parents != (start,):
        discard(git, worktree, Loss(work, tip, [], []))
    return git.counted(start, tree), others


def _commit(git: Repository, tree: str, parent: str, message: str) -> str:
    try:
        return git.commit(tree, [parent], message)
    except GitError:  # Git has no name for the user, or can't sign. The work must be kept anyway.
        return git.draft_commit(tree, [parent], message)
