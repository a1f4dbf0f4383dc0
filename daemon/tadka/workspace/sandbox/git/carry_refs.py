"""Carries a command's changes to refs and their logs back from a stand-in."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tadka.workspace.git import plain, refs
from tadka.workspace.git.checkout import Checkout, Git, GitError
from tadka.workspace.sandbox.git import state
from tadka.workspace.sandbox.git.stand_in import StandIn

_KINDS = ("heads", "tags", "remotes", "notes", "bisect", "rewritten", "original")
_CARRIED = tuple(f"refs/{kind}/" for kind in _KINDS)
_LOG_LINE = re.compile(rb"[0-9a-f]{40,64} [0-9a-f]{40,64} [^\0\n]*\n")
_OWN_LINE = re.compile(rb"(?:^[^\n]*\t%s\n)+\Z" % refs.OWN_LINE.encode(), re.MULTILINE)
_TAIL_BYTES = 4096


@dataclass(frozen=True)
class Change:
    """A checkout's refs as a command found them, and as it left them."""

    old: refs.Refs
    new: refs.Refs

    @classmethod
    def read(cls, stand_in: StandIn, checkout: Checkout) -> "Change":
        old = refs.read(stand_in.in_base(checkout.own), stand_in.base)
        return cls(old, refs.read(stand_in.in_view(checkout.own), stand_in.view))

    @property
    def moves_head(self) -> bool:
        """Whether the command left the checkout on another branch or commit."""
        old, new = self.old, self.new
        return (old.get("HEAD"), refs.commit_of(old)) != (new.get("HEAD"), refs.commit_of(new))


def carry(
    git: Git,
    stand_in: StandIn,
    checkout: Checkout,
    change: Change,
    remotes: Collection[str],
    blocked: str,
) -> tuple[list[refs.Move], list[str]]:
    """Move each ref that nobody else has moved. Return the moves, and what was left behind.

    No tracking branch of `remotes` is deleted. `blocked` says why HEAD's commit must stay, if so.
    """
    own, common = checkout.own, checkout.common
    old, new, now = change.old, change.new, refs.read(own, common)
    changed = [name for name in refs.differing(old, new) if now.get(name) != new.get(name)]
    if checkout != stand_in.checkouts[0]:  # The command saw only the first one's stashes.
        changed = [name for name in changed if not name.startswith(refs.STASH)]
    tracking = tuple(f"refs/remotes/{remote}/" for remote in remotes)
    checked_out = {"HEAD", refs.branch_of(old), refs.branch_of(now)}
    elsewhere = _checked_out_elsewhere(stand_in) - checked_out if changed else ()
    left, wanted = [], []
    for name in changed:
        if name not in new and name.startswith(tracking):
            continue
        if not _is_carried(name, new.get(name)):
            left.append(name)
        elif now.get(name) != old.get(name):
            left.append(_rescue(git, checkout, name, new.get(name), "someone else moved it"))
        elif name in elsewhere:
            why = "a checkout outside the workspace is on it"
            left.append(_rescue(git, checkout, name, new.get(name), why))
        elif blocked and name in checked_out:
            left.append(_rescue(git, checkout, name, new.get(name), blocked))
        else:
            wanted.append(name)
    refs.keep_from_gc(common, ((name, old.get(name)) for name in wanted))
    # A fetch may bring thousands, so they are first tried together.
    simple = {n: (old.get(n), new.get(n)) for n in wanted if n.startswith("refs/")}
    simple = {n: pair for n, pair in simple.items() if all(map(refs.is_id, filter(None, pair)))}
    done: set[str] = set()
    if len(simple) > 1:
        with suppress(GitError):  # Each is then tried alone, and fails with its own reason.
            refs.move_all(git, checkout, simple, refs.OWN_LINE)
            done |= simple.keys()
    messages = refs.stashes(stand_in.view)
    for name in (name for name in wanted if name not in done):
        why = messages.get(name.removeprefix(refs.STASH), "").replace("\0", "")[:1000]
        try:
            refs.move(git, checkout, name, old.get(name), new.get(name), why or refs.OWN_LINE)
            done.add(name)
        except GitError as error:
            left.append(_rescue(git, checkout, name, new.get(name), str(error)))
    for name in done:
        if name.startswith("refs/") and name in new:
            _carry_log(stand_in, common / "logs" / name)
    if checked_out.isdisjoint({*changed} - done):
        _carry_log(stand_in, own / "logs/HEAD")
    after = {name: value for name, value in now.items() if name not in done}
    after |= {name: new[name] for name in done if name in new}
    return refs.describe(git, checkout, now, after), left


def was_switched(checkout: Checkout, change: Change) -> bool:
    """Return whether someone else has put a checkout on another branch since a command began."""
    old, new = change.old.get("HEAD", ""), change.new.get("HEAD", "")
    now = plain.text(checkout.own / "HEAD")
    return now not in (old, new) and not (refs.is_id(old) and refs.is_id(now))


def commits_by_others(git: Git, stand_in: StandIn, checkout: Checkout, change: Change) -> list[str]:
    """Say if someone else committed on a branch that the command has left or is rebasing.

    A rebase knows nothing of such a commit, and would drop it if aborted. So it gets a branch.
    """
    base, view = stand_in.in_base(checkout.own), stand_in.in_view(checkout.own)
    old, new, now = change.old, change.new, refs.read(checkout.own, checkout.common)
    rebased = None if state.rebased_branch(base) else state.rebased_branch(view)
    name = rebased or refs.branch_of(old)
    tip = now.get(name)
    if not tip or tip in (old.get(name), new.get(name)) or name == refs.branch_of(now):
        return []
    if not rebased:
        return [
            f"Someone else committed on {name} while the command left it. That commit stays "
            "there, and its changes show as uncommitted here."
        ]
    return [
        f"Someone else committed on {name} while the command began to rebase it. Their work is "
        f"also on the branch {_branch_off(git, checkout, tip)}. Abort the rebase, and merge that."
    ]


def _checked_out_elsewhere(stand_in: StandIn) -> set[str]:
    """Return the branches of the other checkouts. Moving one would leave its files behind."""
    common = stand_in.common
    others = {common / "worktrees" / name for name in plain.names(stand_in.base / "worktrees")}
    if os.path.lexists(common / "index"):  # A bare repository has no checkout.
        others.add(common)
    others -= {each.own for each in stand_in.checkouts}
    return {plain.text(each / "HEAD").removeprefix("ref: ") for each in others}


def _is_carried(name: str, value: str | None) -> bool:
    if value is not None and not refs.is_value(value):
        return False
    if name == "HEAD":
        return value is not None and (refs.is_id(value) or value.startswith("ref: refs/heads/"))
    if value and not refs.is_id(value):
        return refs.is_name(name) and name.startswith("refs/remotes/")
    return name.startswith(refs.STASH) or (refs.is_name(name) and name.startswith(_CARRIED))


def _rescue(git: Git, checkout: Checkout, name: str, value: str | None, why: str) -> str:
    """Put the commit of a move that failed on a branch of its own, and describe the failure."""
    if value and refs.is_id(value) and name.startswith(("HEAD", "refs/heads/", refs.STASH)):
        with suppress(GitError):  # There is no such commit.
            branch = _branch_off(git, checkout, value)
            return f"{name} ({why}; the command's commit is on the branch {branch})"
    return f"{name} ({why})"


def _branch_off(git: Git, checkout: Checkout, commit: str) -> str:
    """Give a commit a branch of its own, and return that branch's name."""
    branch = f"tadka-{commit[:10]}"
    git.run(checkout.common, "update-ref", f"refs/heads/{branch}", commit)
    return branch


def _carry_log(stand_in: StandIn, real: Path) -> None:
    """Add the lines that the command added to a reflog, in place of the line for Tadka's move."""
    old = plain.read(stand_in.in_base(real)) or b""
    new = plain.read(stand_in.in_view(real)) or b""
    known = set(old.splitlines(keepends=True))
    lines = (line for line in new.splitlines(keepends=True) if line not in known)
    added = new[len(old) :].splitlines(keepends=True) if new.startswith(old) else lines
    if data := b"".join(filter(_LOG_LINE.fullmatch, added)):
        real.parent.mkdir(parents=True, exist_ok=True)
        with real.open("a+b") as log:
            start = log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
            if own_line := _OWN_LINE.search(log.read()):
                log.truncate(start + own_line.start())
            log.write(data)
