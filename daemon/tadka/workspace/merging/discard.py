"""Drops a worktree's work, and keeps it in a commit that git collects in time."""

import shutil
from dataclasses import dataclass, replace

from tadka.workspace.checkpoints.denied import DeniedFiles
from tadka.workspace.git import refs
from tadka.workspace.git.checkout import GitError
from tadka.workspace.git.left_out import IGNORED
from tadka.workspace.git.snapshot import add_files, unmark
from tadka.workspace.merging import markers
from tadka.workspace.merging.merge import base_of
from tadka.workspace.merging.obstacles import Obstacles
from tadka.workspace.merging.repository import BRANCHES, Repository
from tadka.workspace.merging.work import Work, work_in
from tadka.workspace.paths import repository
from tadka.workspace.worktrees.lease import check_not_leased
from tadka_protocol.events import ChangedFile, Worktree


@dataclass(frozen=True)
class DiscardPlan:
    """What a worktree has and its base lacks."""

    work: Work
    tip: str
    """The commit that the worktree goes back to."""
    commits: list[str]
    files: list[ChangedFile]

    @property
    def is_empty(self) -> bool:
        return self.work.is_committed and not self.commits


def plan_discard(git: Repository, worktree: Worktree, secrets: DeniedFiles) -> DiscardPlan:
    """Work out what would be lost. `git` is the worktree's checkout."""
    check_not_leased(git.folder)
    try:
        base = base_of(worktree, git)
        tip = base.git.commit_at(base.ref) or worktree.start
    except GitError:  # The base is gone.
        tip = worktree.start
    work = _with_ignored_files(git, work_in(git, secrets), tip, secrets)
    heads = [*work.parents, *filter(None, [git.commit_at(BRANCHES + worktree.branch)])]
    shared = git.answer("merge-base", tip, *work.parents) or tip
    return DiscardPlan(work, tip, git.subjects(heads, tip), git.counted(shared, work.tree))


def discard(
    git: Repository, worktree: Worktree, loss: DiscardPlan, secrets: DeniedFiles | None = None
) -> str:
    """Put a worktree and its branch at the base. Return a commit with what was dropped.

    With `secrets`, any other files go too that only the work's own `.gitignore` ignored.
    """
    work, ref = loss.work, BRANCHES + worktree.branch
    heads = dict.fromkeys([*work.parents, *filter(None, [git.commit_at(ref)])])
    while True:
        kept = work.parents[0]
        if len(heads) > 1 or not work.is_committed:
            kept = git.draft_commit(work.tree, heads, f"Discarded from {worktree.branch}")
        refs.keep_from_gc(git.common, [(ref, kept)])
        reset_to(git, worktree.branch, loss.tip, work.tree)
        changes = git.changes(loss.tip, work_in(git, secrets).tree) if secrets else {}
        exposed = {path: new for path, (old, new) in changes.items() if not old}
        if not exposed or (tree := git.tree_with(work.tree, exposed)) == work.tree:
            return kept
        work = replace(work, tree=tree, is_committed=False)


def reset_to(git: Repository, branch: str, commit: str, tree: str) -> None:
    """Put a checkout and its branch at a commit. Files that are not in `tree`, its work, stay."""
    for name in ("rebase-merge", "rebase-apply", "sequencer"):
        shutil.rmtree(git.own / name, ignore_errors=True)
    unmark(git, git.own / "index")
    # With the new files in the index, git removes exactly those, and no file that is ignored.
    git.run("read-tree", "-i", "--reset", tree)
    git.run("checkout", "--quiet", "--force", "--no-track", "-B", branch, commit, "--")
    markers.forget(git)


def _with_ignored_files(git: Repository, work: Work, tip: str, secrets: DeniedFiles) -> Work:
    """Add the ignored files that go: those that the agent wrote, and those where `tip` has one."""
    coming = {path: each for path, each in git.changes(work.tree, tip).items() if not each.old}
    obstacles = Obstacles(git, tip, coming, ())
    going = {other for path in coming for other in obstacles.untracked_at(path)}
    for path in going:
        if git.folder / path in secrets or repository((git.folder / path).parent) != git.folder:
            raise GitError(
                f"{path} would be overwritten, and no copy of it can be kept. Move it away first."
            )
    ignored = (path for path, why in work.left_out.items() if why == IGNORED)
    going.update(path for path in ignored if git.folder / path not in secrets)
    if not going:
        return work
    with git.spare_index(work.tree) as index:
        add_files(git, index, going)
        tree = git.text("write-tree", index=index)
    staying = {path: why for path, why in work.left_out.items() if path not in going}
    return replace(work, tree=tree, is_committed=False, left_out=staying)
