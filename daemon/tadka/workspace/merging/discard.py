"""Drops a worktree's work, and keeps it in a commit that git collects in time."""

import shutil
from dataclasses import dataclass

from tadka.workspace.checkpoints.denied import DeniedFiles
from tadka.workspace.git import refs
from tadka.workspace.git.checkout import GitError
from tadka.workspace.merging import markers
from tadka.workspace.merging.merge import base_of
from tadka.workspace.merging.repository import BRANCHES, Repository
from tadka.workspace.merging.work import Work, work_in
from tadka_protocol.events import ChangedFile, Worktree


@dataclass(frozen=True)
class Loss:
    """What a worktree has and its base lacks."""

    work: Work
    tip: str
    """The commit that the worktree goes back to."""
    commits: list[str]
    files: list[ChangedFile]

    @property
    def is_empty(self) -> bool:
        return self.work.is_committed and not self.commits


def plan_discard(git: Repository, worktree: Worktree, secrets: DeniedFiles) -> Loss:
    """Work out what would be lost. `git` is the worktree's checkout."""
    try:
        base = base_of(worktree, git)
        tip = base.git.commit_at(base.ref) or worktree.start
    except GitError:  # The base is gone.
        tip = worktree.start
    work = work_in(git, secrets)
    heads = [*work.parents, *filter(None, [git.commit_at(BRANCHES + worktree.branch)])]
    shared = git.answer("merge-base", tip, *work.parents) or tip
    return Loss(work, tip, git.subjects(heads, without=tip), git.counted(shared, work.tree))


def discard(git: Repository, worktree: Worktree, loss: Loss) -> str:
    """Put a worktree and its branch at the base. Return a commit with what was dropped."""
    work, ref = loss.work, BRANCHES + worktree.branch
    heads = dict.fromkeys([*work.parents, *filter(None, [git.commit_at(ref)])])
    kept = work.parents[0]
    if len(heads) > 1 or not work.is_committed:
        kept = git.draft_commit(work.tree, heads, f"Discarded from {worktree.branch}")
    refs.keep_from_gc(git.common, [(ref, kept)])
    # With the new files in the index, git removes exactly those, and no file that is ignored.
    git.run("read-tree", "-i", "--reset", work.tree)
    for name in ("rebase-merge", "rebase-apply", "sequencer"):
        shutil.rmtree(git.own / name, ignore_errors=True)
    git.run("checkout", "--quiet", "--force", "--no-track", "-B", worktree.branch, loss.tip, "--")
    markers.forget(git)
    return kept
