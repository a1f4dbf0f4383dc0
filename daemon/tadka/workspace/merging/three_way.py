"""Plays some of the changes to one file onto another version of it."""

import io
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from tadka.workspace.git.entries import blob_id
from tadka.workspace.merging.repository import FILE, LINK, PROGRAM, Change, Entry, Repository

UNKNOWN = "unknown"
"""The mode in an entry that stands for a version whose content was not kept."""
_MIXED = "the session's changes to it can't be separated from someone else's"
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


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
            with_them = _merged(git, start, now, result, prefer_ours=True)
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
    git: Repository,
    base: Entry | None,
    ours: Entry | None,
    theirs: Entry | None,
    prefer_ours: bool = False,
) -> Entry | None:
    """Merge two versions of a file that both come from `base`."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    if not (base and ours and theirs and {base.mode, ours.mode, theirs.mode} <= {FILE, PROGRAM}):
        raise Inseparable(_MIXED)
    mode = theirs.mode if base.mode == ours.mode else ours.mode
    if base.blob in (ours.blob, theirs.blob) or ours.blob == theirs.blob:
        return Entry(mode, theirs.blob if base.blob == ours.blob else ours.blob)
    old = _lines(git, base)
    hunks, others = _hunks(git, base, ours), _hunks(git, base, theirs)
    apart = [each for each in others if not any(map(each.clashes, _near(hunks, each)))]
    if not (prefer_ours or {*others} <= {*apart, *hunks}):
        raise Inseparable(_MIXED)
    lines, position = list[bytes](), 0
    for hunk in sorted([*hunks, *apart]):
        lines += [*old[position : hunk.start], *hunk.lines]
        position = hunk.end
    lines += old[position:]
    if not all(line.endswith(b"\n") for line in lines[:-1]):
        raise Inseparable(_MIXED)
    store = ("hash-object", "-w", "--stdin", "--no-filters")
    return Entry(mode, git.text(*store, stdin=b"".join(lines)))


class _Hunk(NamedTuple):
    """Lines that replace a range of the base. Unlike in git's merge, two may be neighbours."""

    start: int
    end: int
    lines: tuple[bytes, ...]

    def clashes(self, other: "_Hunk") -> bool:
        """Whether two hunks that touch can't both be applied."""
        overlap = self.start < other.end and other.start < self.end
        # One side may have the other's new lines already, as a part of a larger hunk.
        repeat = any(
            a.start == a.end and {*a.lines} <= {*b.lines} for a, b in ((self, other), (other, self))
        )
        return overlap or repeat or self[:2] == other[:2]


def _near(hunks: list[_Hunk], hunk: _Hunk) -> list[_Hunk]:
    """Return those of some hunks, which are in order, that touch another."""
    first = bisect_left(hunks, hunk.start, key=lambda each: each.end)
    return hunks[first : bisect_right(hunks, hunk.end, key=lambda each: each.start)]


def _hunks(git: Repository, old: Entry, new: Entry) -> list[_Hunk]:
    options = ("-U0", "--inter-hunk-context=0", "--text", "--no-color", "--no-ext-diff")
    diff = git.run("diff", *options, "--no-textconv", old.blob, new.blob, "--").stdout
    lines, hunks = _lines(git, new), []
    for found in _HUNK.findall(diff):
        at, count, new_at, new_count = (int(number or 1) for number in found)
        start = at - 1 if count else at  # An empty range is named by the line before it.
        hunks.append(_Hunk(start, start + count, (*lines[new_at - 1 : new_at - 1 + new_count],)))
    return hunks


def _lines(git: Repository, entry: Entry) -> list[bytes]:
    if b"\0" in (data := git.content(entry)):
        raise Inseparable(_MIXED)
    return io.BytesIO(data).readlines()
