"""Carries what a command did in a stand-in back to the real git directory, if it is plain data."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext
from functools import cache, partial
from pathlib import Path

from tadka.workspace.git import plain
from tadka.workspace.git.checkout import Checkout, Git, GitError, locked
from tadka.workspace.sandbox.git import added, carry_refs, config, index, objects, state
from tadka.workspace.sandbox.git.fill import ALTERNATES, SCRATCH
from tadka.workspace.sandbox.git.follow import Follower
from tadka.workspace.sandbox.git.notes import Outcome
from tadka.workspace.sandbox.git.stand_in import IndexRecord, StandIn

_HANDLED = (
    *SCRATCH,
    "HEAD",
    "index",
    "objects",
    "refs",
    "logs",
    "info",
    "shallow",
    "modules",
    "worktrees",
    "config",
    "exclude",
)
"""The names, in a git directory or its `info`, that another step carries back or drops."""
_ADVICE = {
    "sparse-checkout": " (`git sparse-checkout disable` brings back the files that it removed)"
}


def carry_back(
    git: Git,
    stand_in: StandIn,
    writable: config.IsWritable,
    follower: Follower,
    new: Iterable[Path] = (),
) -> Outcome:
    """Carry a stand-in's changes back, and clear it. `new` has each new `.git`."""
    outcome, record = Outcome(), stand_in.record
    assert record
    view, base, common = stand_in.view, stand_in.base, stand_in.common
    checkouts = stand_in.checkouts
    for path in sorted(new):
        outcome.attempt(str(path), partial(added.take_out, stand_in, path, checkouts))
    if not all(os.path.lexists(view / name) for name in ("HEAD", ALTERNATES)):
        outcome.left.append(f"the removal of {common}, and all else that it did there")
        stand_in.clear()
        return outcome

    files = base / "config", view / "config", common / "config"
    is_safe = outcome.attempt("its new objects", partial(objects.carry, git, stand_in))
    for each in checkouts if is_safe else ():
        step = partial(_carry_checkout, git, stand_in, each, follower, outcome)
        is_safe &= outcome.attempt("its branches", step)
    outcome.attempt("its settings", partial(config.carry, git, *files, writable))
    outcome.attempt("info/exclude", partial(_carry_excludes, stand_in, record.excludes))
    outcome.attempt("info/exclude", follower.exclude_leftovers)
    outcome.attempt("other files", lambda: [*_others(stand_in)])
    if is_safe:
        stand_in.clear()
    else:
        outcome.left.append(f"its commits, which the user finds in {stand_in.keep_for_the_user()}")
    outcome.left = [*dict.fromkeys(outcome.left)]
    return outcome


def _carry_checkout(
    git: Git, stand_in: StandIn, checkout: Checkout, follower: Follower, outcome: Outcome
) -> None:
    """Carry back the refs, the index and any merge or rebase, which must agree with each other.

    If HEAD moved without the index, the user's next commit would revert the command's. So the
    index is locked first. If someone else holds it, or has switched branches, all stays as it is.
    """
    assert stand_in.record
    own, blocked = checkout.own, ""
    remotes = config.changed_remotes(git, stand_in.base / "config", stand_in.view / "config")
    change = carry_refs.Change.read(stand_in, checkout)
    with _turn(own), ExitStack() as held:
        if change.moves_head:
            try:
                held.enter_context(locked(own / "index"))
            except GitError as error:
                blocked = str(error)
            if carry_refs.was_switched(checkout, change):
                blocked = "someone else switched branches, so the files may be of both"
        moves, left = carry_refs.carry(git, stand_in, checkout, change, remotes, blocked)
        outcome.moves += [each for each in moves if each.before or each.name != "HEAD"]
        outcome.left += left
        if blocked:
            outcome.left.append("the index (its changes to files are there, but not staged)")
            return
        copied = stand_in.record.indexes.setdefault(str(checkout.folder), IndexRecord())
        follow = partial(follower.follow, stand_in, checkout)
        lock = nullcontext() if change.moves_head else locked(own / "index")
        step = partial(index.carry, git, stand_in, checkout, copied, follow, lock)
        outcome.attempt("the index", step)
    places = stand_in.in_base(own), stand_in.in_view(own), own
    outcome.attempt("its merge or rebase", partial(state.carry, *places))
    if change.moves_head:
        outcome.notes += carry_refs.commits_by_others(git, stand_in, checkout, change)
    if state.has_stranded_stash(own):
        outcome.notes.append(
            "A rebase failed to start after it had stashed the uncommitted changes. Run `git "
            "rebase --quit`, which puts them in `git stash list`, and tell the user."
        )


@cache
def _turn(own: Path) -> threading.Lock:
    """Return the lock at which commands wait for each other, however long that takes."""
    return threading.Lock()


def _carry_excludes(stand_in: StandIn, added: str) -> list[str]:
    real = stand_in.common / "info/exclude"
    old, new = plain.read(stand_in.in_base(real)) or b"", plain.read(stand_in.in_view(real))
    if new is None or old == new:
        return []
    if (plain.read(real) or b"") + os.fsencode(added) != old:
        return ["info/exclude (someone else changed it)"]
    plain.write(real, new.replace(os.fsencode(added), b"", 1))
    return []


def _others(stand_in: StandIn) -> Iterator[str]:
    """Yield the files that the command made or changed, and that are never carried back."""
    common = stand_in.common
    places = {common, common / "info", common / "hooks", *(c.own for c in stand_in.checkouts)}
    for place in sorted(places):
        for name in plain.names(stand_in.in_view(place)):
            base, view = stand_in.in_base(place / name), stand_in.in_view(place / name)
            is_handled = name in _HANDLED or state.is_state(name)
            if is_handled or name.endswith((".lock", ".sample")):
                continue
            if not os.path.lexists(base) or plain.read(base) != plain.read(view):
                yield os.path.relpath(place / name, common) + _ADVICE.get(name, "")
    for name in plain.names(stand_in.view / "worktrees"):
        # One that the command found there has been removed by someone else meanwhile.
        if not any(os.path.lexists(each / "worktrees" / name) for each in (common, stand_in.base)):
            yield f"the worktree {name}, which is outside the workspace"
