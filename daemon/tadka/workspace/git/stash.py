"""Gives each of Tadka's worktrees a stash of its own, though git keeps one list for them all.

A sandboxed command sees a copy of the git directory, which lists only its own stashes. For any
other command, a shell function sends `git stash` through this file, which then runs as a program.
So it imports only the standard library. Everything here blocks.
"""

import fcntl
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MADE_HERE = "tadka-stashes"
"""The file in a worktree's git directory that lists the stashes which its commands made."""
_ENTRY = re.compile(r"(?:(?:refs/)?stash@\{(\d+)\}|(\d+)|(?:refs/)?stash)")
_TAKE_AN_ENTRY = ("pop", "apply", "drop", "show", "branch")


def own_entries(own: Path, log: list[str]) -> list[str]:
    """Return the lines of the stash's reflog that belong to the checkout of a git directory."""
    if (branch := _branch(own)) is None:
        return log
    made, on_branch = set(), (f"WIP on {branch}: ", f"On {branch}: ")
    with suppress(FileNotFoundError):
        made = {*(own / _MADE_HERE).read_text().split()}
    return [
        line for line in log if _id(line) in made or line.partition("\t")[2].startswith(on_branch)
    ]


def note_made(own: Path, stash: str) -> None:
    """Note that a stash is a worktree's own, whichever branch it was made on."""
    if _branch(own):
        with (own / _MADE_HERE).open("a") as file:
            file.write(f"{stash}\n")


@contextmanager
def stash_lock(common: Path) -> Iterator[None]:
    """Keep other sessions from the stash, whose entries can only be named by their positions."""
    descriptor = os.open(common / "refs", os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems can't lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def shell_function() -> str:
    """Return the bash code that sends `git stash` here, also from the scripts that it starts."""
    program = shlex.join([sys.executable, "-I", "-S", __file__])
    body = f'case " $* " in *" stash "*) {program} "$@";; *) command git "$@";; esac'
    return f"git() {{ {body}; }}; export -f git"


def _branch(own: Path) -> str | None:
    """Return the branch of a worktree of Tadka's, or None for any other checkout."""
    try:
        return str(json.loads((own / "tadka-worktree").read_bytes())["branch"])
    except (OSError, ValueError, KeyError):
        return None


def _id(line: str) -> str:
    return "".join(line.split(" ")[1:2])


def _newest_first(common: Path) -> list[str]:
    with suppress(FileNotFoundError):
        return os.fsdecode((common / "logs/refs/stash").read_bytes()).split("\n")[-2::-1]
    return []


def _run_git(args: list[str]) -> int:
    """Run git. If that is `git stash` in one of Tadka's worktrees, hide the others' entries."""
    at = 0
    while args[at:] and args[at].startswith("-"):
        at += 2 if args[at] in ("-C", "-c") else 1
    git = ["git", *args[:at]]
    if args[at : at + 1] == ["stash"]:
        found = subprocess.run([*git, "rev-parse", "--absolute-git-dir"], capture_output=True)
        if _branch(own := Path(os.fsdecode(found.stdout).removesuffix("\n"))):
            with stash_lock(own.parent.parent):
                return _run_stash([*git, "stash"], args[at + 1 :], own)
    return subprocess.call(["git", *args])


def _run_stash(stash: list[str], args: list[str], own: Path) -> int:
    log = _newest_first(own.parent.parent)
    mine = {*own_entries(own, log)}
    names = [f"stash@{{{number}}}" for number, line in enumerate(log) if line in mine]
    action = args[0] if args else "push"
    if action == "clear":
        return max((subprocess.call([*stash, "drop", "-q", n]) for n in names[::-1]), default=0)
    if action == "list":
        listed = subprocess.run([*stash, *args], stdout=subprocess.PIPE)
        sys.stdout.buffer.write(os.fsencode(_renumbered(os.fsdecode(listed.stdout), names)))
        return listed.returncode
    if action in _TAKE_AN_ENTRY:
        words = [word for word in args[1:] if not word.startswith("-")]
        words = words[1:] if action == "branch" else words  # The branch's name comes first.
        if entry := _ENTRY.fullmatch(words[0] if words else "stash"):
            if (number := int(entry[1] or entry[2] or 0)) >= len(names):
                sys.stderr.write(f"This worktree has no stash@{{{number}}}.\n")
                return 1
            args = [*(word for word in args if word not in words[:1]), names[number]]
    code = subprocess.call([*stash, *args])
    for line in _newest_first(own.parent.parent)[:1]:
        if action not in _TAKE_AN_ENTRY and _id(line) not in map(_id, log):
            note_made(own, _id(line))
    return code


def _renumbered(listing: str, names: list[str]) -> str:
    """Keep these entries of what `git stash list` printed, and number them from 0."""
    before, *parts = re.split(r"^(stash@\{\d+\})", listing, flags=re.MULTILINE)
    entries = dict(zip(parts[::2], parts[1::2], strict=True))
    kept = (f"stash@{{{n}}}{entries[name]}" for n, name in enumerate(names) if name in entries)
    return before + "".join(kept)


if __name__ == "__main__":
    sys.exit(_run_git(sys.argv[1:]))
