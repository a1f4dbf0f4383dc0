"""Reads a repository's refs, and moves one without ever overwriting someone else's move.

A ref's value is an object's id, or `ref: NAME`. Each stash counts as a ref of its own, `stash/ID`.
"""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from tadka.workspace.git import plain
from tadka.workspace.git.checkout import Checkout, Git, GitError, locked
from tadka.workspace.git.locks import folder_locked
from tadka.workspace.git.origin import WORKTREE_RECORD

Refs = Mapping[str, str]
SYMBOLIC, STASH = "ref: ", "stash/"
SHARED_STASH, OWN_STASH = "refs/stash", "refs/worktree/stash"
"""Git's one list of stashes, and the one that the sandbox shows in its place in a worktree."""
DROPPED = "TADKA_DROPPED"
"""The name whose reflog lists the commits that refs have left, so that `git gc` keeps them."""
OWN_LINE = "tadka"
"""The reflog's message for a move that has no other."""
_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_PART = r"(?!\.)[^\x00-\x20\x7f~^:?*\[\\/]{1,250}(?<!\.lock)"
_NAME = re.compile(rf"(?!.*(?:\.\.|@\{{))refs(?:/{_PART}){{1,30}}(?<!\.)")
_VALUE = re.compile(rf"(?!0+$){_ID}|{SYMBOLIC}{_NAME.pattern}")
_PACKED = re.compile(rf"^({_ID}) (refs/.+)$", re.MULTILINE)
_LOGGED = re.compile(rf"^{_ID} ({_ID}) [^\t\n]*\t?(.*)$", re.MULTILINE)
_UNDOABLE = ("HEAD", "refs/heads/", "refs/tags/", STASH)
_MAX_OWN = 20


@dataclass(frozen=True)
class Move:
    """A change of a branch, a tag, a stash or HEAD."""

    folder: Path
    name: str
    before: str | None
    after: str | None
    commits: tuple[str, ...] = ()
    """The oldest of the commits that were made for it."""


listener: ContextVar[Callable[[list[Move]], None] | None] = ContextVar("listener", default=None)
"""Hears what each sandboxed command moved, even nothing. A job inherits its call's listener."""


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def is_value(value: str) -> bool:
    return bool(_VALUE.fullmatch(value))


def is_id(value: str | None) -> bool:
    return bool(value and not value.startswith(SYMBOLIC))


def read_files(directory: Path) -> dict[str, str]:
    """Return the refs that a git directory holds, loose or packed."""
    loose = plain.read_tree(directory / "refs")  # First, since packing moves refs from here.
    found = {name: value for value, name in _PACKED.findall(plain.text(directory / "packed-refs"))}
    for path, data in loose.items():
        if not path.endswith(".lock"):
            found[f"refs/{path}"] = os.fsdecode(data).strip()
    return found


def branches(common: Path) -> dict[str, str]:
    """Return each branch's value by its full name. Tags and remotes' refs cost next to nothing."""
    loose = plain.read_tree(common / "refs/heads")  # First, since packing moves refs from here.
    lines = (
        line for line in plain.text(common / "packed-refs").split("\n") if " refs/heads/" in line
    )
    found = {name: value for value, name in _PACKED.findall("\n".join(lines))}
    return found | {f"refs/heads/{n}": os.fsdecode(data).strip() for n, data in loose.items()}


def stash_list(own: Path, common: Path) -> tuple[Path, str]:
    """Return the git directory and the ref whose reflog lists a checkout's stashes."""
    return (own, OWN_STASH) if (own / WORKTREE_RECORD).exists() else (common, SHARED_STASH)


def stashes(directory: Path, ref: str = SHARED_STASH) -> dict[str, str]:
    """Return each stash's message by its id, the oldest first."""
    return dict(_LOGGED.findall(plain.text(directory / "logs" / ref)))


def dropped(common: Path) -> list[str]:
    """Return the values that refs have lost to commands, as `keep_from_gc` noted them."""
    return [value for value, _ in _LOGGED.findall(plain.text(common / "logs" / DROPPED))]


def read(own: Path, common: Path) -> dict[str, str]:
    """Return the refs as one checkout sees them."""
    found = read_files(common)
    if own != common:
        private = ("refs/bisect/", "refs/rewritten/", "refs/worktree/")
        found = {name: value for name, value in found.items() if not name.startswith(private)}
        found |= read_files(own)
    directory, ref = stash_list(own, common)
    if found.pop(ref, None):
        found |= {f"{STASH}{each}": each for each in stashes(directory, ref)}
    found.pop(SHARED_STASH, None)
    if head := plain.text(own / "HEAD"):
        found["HEAD"] = head
    return found


def branch_of(refs: Refs) -> str:
    """Return the branch that is checked out, or the commit if none is."""
    return refs.get("HEAD", "").removeprefix(SYMBOLIC)


def commit_of(refs: Refs) -> str | None:
    """Return the commit that HEAD stands for, or None on a branch that has none yet."""
    head = refs.get("HEAD", "")
    value = refs.get(branch_of(refs), head)
    return value if is_id(value) else None


def differing(before: Refs, after: Refs) -> list[str]:
    """Return the names whose value differs, in an order in which they can be moved."""
    names = [name for name in {**before, **after} if before.get(name) != after.get(name)]
    return sorted(names, key=lambda name: (name == "HEAD", name in after))


def move(
    git: Git, checkout: Checkout, name: str, old: str | None, new: str | None, why: str = OWN_LINE
) -> None:
    """Give a ref a new value, or None to delete it. It fails unless the ref still has `old`."""
    own = checkout.own
    if name.startswith(STASH):
        _move_stash(git, checkout, name.removeprefix(STASH), keep=new is not None, why=why)
    elif name == "HEAD" or not all(is_id(value) for value in (old, new) if value):
        if name == "HEAD" and is_id(new):
            git.run(checkout.common, "cat-file", "commit", str(new))
        path = own / name if name == "HEAD" else checkout.common / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with locked(path):
            if read(own, checkout.common).get(name) != old:
                raise GitError("someone else has moved it")
            if new:
                plain.write(path, os.fsencode(f"{new}\n"))
            else:
                path.unlink(missing_ok=True)
    else:
        move_all(git, checkout, {name: (old, new)}, why)


def move_all(
    git: Git, checkout: Checkout, moves: Mapping[str, tuple[str | None, str | None]], why: str
) -> None:
    """Move refs from one id to another, all of them or none."""
    lines = [f"update {name} {new or ''} {old or ''}" for name, (old, new) in moves.items()]
    git.lines(checkout.own, "update-ref", "-m", why, "--no-deref", "--stdin", stdin=lines)


def _move_stash(git: Git, checkout: Checkout, stash: str, keep: bool, why: str) -> None:
    directory, ref = stash_list(checkout.own, checkout.common)
    with folder_locked(directory):  # An entry can only be named by its position.
        newest_first = [*stashes(directory, ref)][::-1]
        if keep and stash not in newest_first:
            git.run(checkout.own, "update-ref", "--create-reflog", "-m", why, ref, stash)
        elif not keep and newest_first == [stash]:
            git.run(checkout.own, "update-ref", "-d", ref, stash)
        elif not keep and stash in newest_first:
            entry = f"{ref}@{{{newest_first.index(stash)}}}"
            git.run(checkout.own, "reflog", "delete", "--updateref", "--rewrite", entry)


def keep_from_gc(common: Path, refs: Iterable[tuple[str, str | None]]) -> None:
    """Note the values that these refs are about to lose, in the reflog of `DROPPED`."""
    kept = [(name, str(value)) for name, value in refs if is_id(value)]
    if kept := [(name, value) for name, value in kept if name.startswith(_UNDOABLE)]:
        who = f"Tadka <tadka> {int(time.time())} +0000"
        lines = "".join(f"{'0' * len(value)} {value} {who}\t{name}\n" for name, value in kept)
        (common / "logs").mkdir(exist_ok=True)
        with (common / "logs" / DROPPED).open("ab") as log:
            log.write(os.fsencode(lines))
        plain.write(common / DROPPED, f"{kept[-1][1]}\n".encode())


def _fetched(common: Path, before: Refs, after: Refs) -> Iterator[str]:
    """Yield the new value of each remote-tracking branch that only fetches have moved."""
    for name in differing(before, after):
        if name in after and name.startswith("refs/remotes/") and is_name(name):
            since: list[str] = []
            for value, why in reversed(_LOGGED.findall(plain.text(common / "logs" / name))):
                if value == before.get(name):
                    break
                since.append(why)
            if since and "update by push" not in since:
                yield after[name]


def describe(git: Git, checkout: Checkout, before: Refs, after: Refs) -> list[Move]:
    """List the moves between two readings that a rewind can take back."""
    moves = []
    known = {*before.values(), *_fetched(checkout.common, before, after)}
    older = [f"^{value}" for value in known if is_id(value)]
    for name in differing(before, after):
        old, new, commits = before.get(name), after.get(name), list[str]()
        is_text = not re.search("[\udc80-\udcff]", f"{name}{old}{new}")
        if (
            is_text
            and name.startswith(_UNDOABLE)
            and all(is_value(value) for value in (old, new) if value)
        ):
            if is_id(new) and name.startswith(("HEAD", "refs/heads/")):
                command = ("rev-list", "--ignore-missing", "--topo-order", "--stdin")
                commits = git.lines(checkout.own, *command, stdin=[str(new), *older])
            moves.append(Move(checkout.folder, name, old, new, tuple(commits[-_MAX_OWN:])))
    return moves
