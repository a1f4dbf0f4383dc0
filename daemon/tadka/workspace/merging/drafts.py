"""Makes the user's own commits of the drafts that hold a sub-agent's work.

A draft is made with nobody asked, so it has no name of the user's, no signature and no hook.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile

from tadka.workspace.merging.repository import DRAFT_EMAIL, Repository
from tadka.workspace.merging.work import Work


def drafts_of(git: Repository, work: Work, *without: str) -> dict[str, str]:
    """Return the message of each draft that a branch ends in, by commit, the oldest first."""
    log = ("log", "-z", "--first-parent", "--no-show-signature", "--format=%ce%n%H%n%B")
    listed = git.fields(*log, "--encoding=UTF-8", work.parents[0], "--not", *without, "--")
    drafts = takewhile(lambda each: each[0] == DRAFT_EMAIL, (x.split("\n", 2) for x in listed))
    return {commit: message for _, commit, message in reversed([*drafts])}


def adopt(git: Repository, work: Work, drafts: Mapping[str, str]) -> Work:
    """Commit the drafts anew with these messages, and move the branch there. No file changes."""
    new: list[str] = []
    for commit, message in drafts.items():
        parents = git.text("rev-parse", f"{commit}^@").split()
        new = [git.commit(git.tree_of(commit), [*new, *parents[len(new) :]], message)]
    if new:
        git.run("update-ref", "-m", "tadka: commit", work.ref, *new, work.parents[0])
    return replace(work, parents=(*new, *work.parents[len(new) :]))
