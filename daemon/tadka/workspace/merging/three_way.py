"""Plays some of the changes to one file onto another version of it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tadka.workspace.git.entries import blob_id
from tadka.workspace.merging.repository import FILE, LINK, PROGRAM, Change, Entry, Repository

UNKNOWN = "unknown"
"""The mode in an entry that stands for a version whose content was not kept."""
_MIXED = "the session's changes to it can't be separated from someone else's"


class Inseparable(Exception):
    """A file's changes depend on others that are to be left out. The message says why."""


def replay(
    git: Repository, steps: Sequence[Change], start: Entry | None, now: Entry | None
) -> Entry | None:
    """Apply the steps that `start` lacks. `now` is the file with them and others' changes."""
    if start == now:
        return start
    # If the file was once just as `start` is, the steps until then were committed or taken back.
    for number in reversed(range(len(steps))):
        if start in steps[number]:
            steps = steps[number + 1 :] if start == steps[number].new else steps[number:]
            break
    result = start
    for step in _joined(steps):
        if any(each and each.mode == UNKNOWN for each in step):
            raise Inseparable("no copy is kept of a version of it, so it may hold your work")
        result = _merged(git, step.old, result, step.new)
    if result not in (start, now):
        with suppress(Inseparable):  # Leave out the hunks that someone has taken back since.
            with_them = _merged(git, start, now, result, "--ours")
            result = _merged(git, with_them, result, now)
    return result


def _joined(steps: Sequence[Change]) -> list[Change]:
    """Make one step of those that follow on each other, and drop any that changes nothing."""
    joined: list[Change] = []
    for old, new in steps:
        if joined and joined[-1].new == old:
            old = joined.pop().old
        if old != new:
            joined.append(Change(old, new))
    return joined


def blob_of(git: Repository, name: str, data: bytes, mode: str, known: Entry | None) -> str:
    """Store a file's content as `git add` would, with its filter and its line endings."""
    if known and blob_id(data, len(known.blob)) == known.blob:
        return known.blob
    # Git leaves the line endings alone in a file that was committed with CRLF.
    is_raw = mode == LINK or (known and b"\r\n" in data and _is_crlf_text(git.content(known)))
    how = "--no-filters" if is_raw else f"--path={name}"
    return git.text("hash-object", "-w", "--stdin", how, stdin=data)


def _is_crlf_text(data: bytes) -> bool:
    return b"\r\n" in data and b"\0" not in data


def _merged(
    git: Repository, base: Entry | None, ours: Entry | None, theirs: Entry | None, *options: str
) -> Entry | None:
    """Merge two versions of a file that both come from `base`."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    if not (base and ours and theirs and {base.mode, ours.mode, theirs.mode} <= {FILE, PROGRAM}):
        raise Inseparable(_MIXED)
    mode = theirs.mode if base.mode == ours.mode else ours.mode
    if base.blob in (ours.blob, theirs.blob) or ours.blob == theirs.blob:
        return Entry(mode, theirs.blob if base.blob == ours.blob else ours.blob)
    with TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, entry in zip(paths, (ours, base, theirs), strict=True):
            path.write_bytes(git.content(entry))
        # Its exit status is the number of conflicts, or 255 for a binary file.
        done = git.run("merge-file", "--stdout", *options, *map(str, paths), accept=range(256))
    if done.returncode:
        raise Inseparable(_MIXED)
    return Entry(mode, git.text("hash-object", "-w", "--stdin", "--no-filters", stdin=done.stdout))
