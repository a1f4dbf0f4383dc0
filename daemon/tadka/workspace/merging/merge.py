"""Brings the work on one branch into another, all of it or none.

The result is computed away from any checkout, by `git merge-tree`. Only if nothing is in its way is
the work committed, and the other branch moved with its checkout.
"""

import hashlib
import re
from collections.abc import Container
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from tadka.workspace.checkpoints.denied import DeniedFiles
from tadka.workspace.git import plain, refs
from tadka.workspace.git.checkout import GitError, checkout_at
from tadka.workspace.git.left_out import OWN_COMMITS, OWN_REPOSITORY, copy_commit
from tadka.workspace.git.snapshot import SUBMODULE
from tadka.workspace.merging import markers
from tadka.workspace.merging.drafts import adopt, drafts_of
from tadka.workspace.merging.move import Move, carry_out
from tadka.workspace.merging.obstacles import Obstacles
from tadka.workspace.merging.rebase import rebased
from tadka.workspace.merging.repository import BRANCHES, Repository
from tadka.workspace.merging.work import Work, commit_work, work_in
from tadka.workspace.paths import repository
from tadka.workspace.worktrees.lease import check_not_leased
from tadka.workspace.worktrees.record import users_checkout, worktree_at
from tadka_protocol.events import ChangedFile, Worktree

BOTH_CHANGED = "both sides changed it"
MARKED = "it still has conflict markers"
Way = Literal["fast-forward", "merge commit", "rebase"]
_OLDEST_GIT = (2, 38)


@dataclass(frozen=True)
class Branch:
    """One side of a merge."""

    ref: str
    """Its full name, or `HEAD` for a checkout that is on no branch."""
    git: Repository
    """The checkout that is on it, or else any checkout of the repository."""
    is_checked_out: bool = True

    @property
    def name(self) -> str:
        return self.ref.removeprefix(BRANCHES)

    @classmethod
    def of(cls, git: Repository) -> "Branch":
        """Return the branch that a checkout is on."""
        return cls(git.head_ref(), git)

    @classmethod
    def named(cls, git: Repository, name: str) -> "Branch | None":
        """Find a branch, and the checkout that is on it."""
        ref = BRANCHES + name
        if not (refs.is_name(ref) and git.commit_at(ref)):
            return None
        if git.head_ref() == ref:  # Git's list of checkouts misnames a submodule's.
            return cls(ref, git)
        for folder, facts in git.checkouts().items():
            if repository(folder) != folder:  # It is bare, or the user has removed it.
                continue
            checkout = replace(git, folder=folder.resolve())
            if facts.get("branch") == ref or ("detached" in facts and _is_rebasing(checkout, ref)):
                return cls(ref, checkout)
        return cls(ref, git, is_checked_out=False)


@dataclass
class Merge:
    """A merge that is worked out, and perhaps done."""

    source: Branch
    target: Branch
    work: Work
    tip: str
    """The commit that the target was at."""
    dropped: str | None = None
    """The last commit that both sides had, if the user has since taken it off the target."""
    way: Way = "fast-forward"
    tree: str = ""
    """What the target would hold. It is empty if the target has all of the work already."""
    commits: list[str] = field(default_factory=list)
    """The short id and subject of each commit that the target lacks."""
    drafts: dict[str, str] = field(default_factory=dict)
    """The message of each of those that is a sub-agent's draft, and is to be made anew."""
    files: list[ChangedFile] = field(default_factory=list)
    """The files that change in the target, by their paths from the top of the repository."""
    compared: tuple[str, ...] = ()
    """The two trees whose differences `files` lists."""
    conflicts: dict[str, str] = field(default_factory=dict)
    """Why each path is in the way: `BOTH_CHANGED`, `MARKED`, or something of the user's."""
    unsettled: list[str] = field(default_factory=list)
    """The files whose conflict could not be marked, and which nobody has changed since."""
    submodules: dict[str, str] = field(default_factory=dict)
    """The new commit of each submodule that the target has checked out, which is copied there."""
    obstacles: Obstacles | None = None
    commit: str | None = None
    """The commit that the target has moved to."""
    left: list[str] = field(default_factory=list)
    """The files that someone changed during the move, which keep that change."""

    @property
    def id(self) -> str:
        """A short name for what a user agrees to: the work, its target, and any rebase."""
        agreed = self.work.id, self.target.ref, self.way == "rebase"
        return hashlib.sha256(ascii(agreed).encode()).hexdigest()[:8]

    @property
    def commits_work(self) -> bool:
        """Whether some of the work has yet to become a commit of the user's."""
        return bool(self.drafts) or not self.work.is_committed

    @property
    def is_ready(self) -> bool:
        """Whether there is work to bring, and nothing is in its way."""
        return bool(self.tree and not self.conflicts and not self.commit)

    def target_commit(self) -> str:
        """Return a commit with the target's files, to merge with. It undoes what was dropped."""
        git, tip = self.target.git, self.tip
        return git.draft_commit(git.tree_of(tip), [self.dropped, tip]) if self.dropped else tip

    @property
    def left_out(self) -> dict[str, str]:
        """Why each path has work that does not come along."""
        return {
            path: why
            for path, why in self.work.left_out.items()
            if not (why == OWN_COMMITS and path.removesuffix("/") in self.submodules)
        }


def base_of(worktree: Worktree, git: Repository) -> Branch:
    """Find the branch that a worktree's work goes to."""
    top = users_checkout(worktree)
    origin = replace(git, folder=top.resolve()) if top else git
    by_hand = f"or /commit and then run `git merge {worktree.branch}` where you want the work"
    started_on_a_branch = worktree.base != worktree.start
    if started_on_a_branch:
        if branch := Branch.named(origin, worktree.base):
            return branch
        raise GitError(
            f"The branch {worktree.base}, which this work started from, is gone. Make it again "
            f"with `git branch {worktree.base} {worktree.start[:10]}`, {by_hand}."
        )
    is_detached = top is not None and origin.head_ref() == "HEAD"
    if is_detached and origin.is_ancestor(worktree.start, "HEAD"):
        return Branch("HEAD", origin)
    raise GitError(
        f"This work started on no branch, and your checkout has since left that commit. Go back "
        f"with `git switch --detach {worktree.start[:10]}`, {by_hand}."
    )


def plan_merge(
    source: Branch,
    target: Branch,
    unsaved: Container[Path] = (),
    secrets: DeniedFiles | None = None,
) -> Merge:
    """Work out a merge. Apart from objects that nothing refers to, this writes nothing."""
    git = target.git
    _check_version(git)
    for side in (source, target):
        if side.is_checked_out:
            check_not_leased(side.git.folder)
    if source.is_checked_out:
        source.git.check_nothing_under_way(allowed="merge")
        work = work_in(source.git, secrets)
    else:
        head = git.text("rev-parse", source.ref)
        work = Work(source.ref, (head,), git.tree_of(head))
    is_elsewhere = target.is_checked_out and source != target
    if is_elsewhere:
        git.check_nothing_under_way()
    if (tip := git.commit_at(target.ref)) is None:
        raise GitError(f"The branch {target.name} has no commit to merge into.")
    work = _without_own_repositories(source.git, work, tip)
    merge = Merge(source, target, work, tip, _dropped(source, target, work))
    merge.commits = git.subjects(work.parents, tip, merge.dropped or tip)
    if not merge.commits and work.tree == git.tree_of(work.parents[0]):
        return merge
    merge.drafts = drafts_of(git, work, tip, merge.dropped or tip)
    command = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages")
    ours, draft = merge.target_commit(), work.as_commit(git)
    merge.way = _way(merge, draft)
    if not (merged := git.answer(*command, ours, draft)):
        raise GitError(f"Git can't merge {source.name} into {target.name}.")
    merge.tree, *both = merged.split("\0")[:-1]
    merge.conflicts = dict.fromkeys(both, BOTH_CHANGED)
    # With conflicts the result holds markers, so the work's own lines are counted instead.
    merge.compared = (git.text("merge-base", ours, draft), work.tree) if both else (tip, merge.tree)
    merge.files = git.counted(*merge.compared)
    if is_elsewhere and source.is_checked_out:
        merge.submodules = {
            path: new.blob
            for path, (_, new) in git.changes(tip, merge.tree).items()
            if new and new.mode == SUBMODULE and checkout_at(git.folder / path)
        }
    if is_elsewhere:
        merge.obstacles = Obstacles(git, tip, git.changes(tip, merge.tree), unsaved)
        merge.conflicts = merge.obstacles.reasons | merge.conflicts
    if source.is_checked_out:
        merge.conflicts |= dict.fromkeys(markers.remaining(source.git), MARKED)
        merge.unsettled = markers.untouched(source.git)
    return merge


def do_merge(merge: Merge, message: str, merge_message: str) -> Merge:
    """Carry out a merge that is ready. `message` is for the uncommitted work.

    Hold the repository's `turn` from before the plan, or another merge may outdate it.
    """
    source, target, git = merge.source, merge.target, merge.target.git
    for path, commit in merge.submodules.items():
        copy_commit(git, source.git.folder / path, git.folder / path, commit)
    new = commit_work(source.git, adopt(source.git, merge.work, merge.drafts), message)
    if merge.way == "rebase":
        old, new = new, rebased(git, new, merge.tip, merge.dropped or merge.tip, merge.tree)
        own = (
            Obstacles(source.git, old, git.changes(old, new), ()) if source.is_checked_out else None
        )
        _move(source, old, new, f"rebase onto {target.name}", own)
    elif merge.way == "merge commit":
        new = git.commit(merge.tree, [merge.tip, new], merge_message)
    if source != target:
        merge.left = _move(target, merge.tip, new, f"merge {source.name}", merge.obstacles)
    if source.is_checked_out:
        markers.forget(source.git)
    merge.commit = new
    return merge


def _move(branch: Branch, old: str, new: str, why: str, obstacles: Obstacles | None) -> list[str]:
    """Move a branch, with its checkout if it has one. Return the files that could not follow."""
    if obstacles is None:
        branch.git.run("update-ref", "-m", why, branch.ref, new, old)
        return []
    for path, reason in obstacles.reasons.items():
        raise GitError(f"{branch.git.folder / path} is in the way: {reason}. Move it away.")
    return carry_out(
        branch.git, Move(branch.ref, old, new, why, (old, new), *obstacles.files_to_move())
    )


def _dropped(source: Branch, target: Branch, work: Work) -> str | None:
    """Return the last commit that a worktree shared with its base, if the base has lost that.

    A merge that the user took back with a reset does not count, as its work is to come again.
    """
    git, worktree = target.git, worktree_at(source.git.folder)
    if not (worktree and source.is_checked_out and source != target):
        return None
    if worktree.base != target.name:
        return None
    lacking = {*git.text("rev-list", work.parents[0], "--not", target.ref, "--").split()}
    log = ("log", "-z", "--walk-reflogs", "--no-show-signature", "--format=%H %gs")
    was_reset = False
    for entry in git.fields(*log, target.ref, "--") if lacking else ():  # The newest is first.
        commit, _, why = entry.partition(" ")
        if commit not in lacking:
            was_reset = why.startswith("reset:")
        elif not (was_reset and why == f"merge {source.name}"):
            return commit
    return worktree.start if worktree.start in lacking else None


def _way(merge: Merge, draft: str) -> Way:
    """Choose how the work arrives, as the setting `merge.ff` asks."""
    git = merge.target.git
    if merge.source == merge.target:
        return "fast-forward"
    setting = git.answer("config", "--type=bool-or-str", "--get", "merge.ff")
    has_moved = not git.is_ancestor(merge.tip, draft)
    if setting == "only" and (
        has_moved or git.text("rev-list", "--merges", f"{merge.tip}..{draft}")
    ):
        return "rebase"
    if merge.dropped:
        return "rebase"
    return "merge commit" if has_moved or setting == "false" else "fast-forward"


def _without_own_repositories(git: Repository, work: Work, tip: str) -> Work:
    """Take out the entries that `git add` makes for a repository, which lead nowhere without it."""
    if OWN_REPOSITORY not in work.left_out.values():
        return work
    changes = git.changes(git.answer("merge-base", tip, *work.parents) or tip, work.tree)
    is_own = {path for path, why in work.left_out.items() if why == OWN_REPOSITORY}.__contains__
    if stray := {path: old for path, (old, new) in changes.items() if new and is_own(f"{path}/")}:
        return replace(work, tree=git.tree_with(work.tree, stray), is_committed=False)
    return work


def _is_rebasing(git: Repository, ref: str) -> bool:
    names = (git.own / folder / "head-name" for folder in ("rebase-merge", "rebase-apply"))
    return ref in map(plain.text, names)


def _check_version(git: Repository) -> None:
    said = git.text("version")
    if (found := re.search(r"(\d+)\.(\d+)", said)) and (int(found[1]), int(found[2])) < _OLDEST_GIT:
        raise GitError(
            f"Merging needs git 2.38 or later, and this is {said}. Update git, or /commit and then "
            "merge the branch yourself."
        )
