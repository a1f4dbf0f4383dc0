"""Follows the session's hunks in one file, through the session's edits and the user's.

A hunk remembers the rows that it replaced and the rows that the session left. The user's edits only
move it. Where its place no longer holds the session's rows, it is a conflict, and is left alone.
"""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from tadka.server.review.rows import (
    MODE,
    UNKNOWN,
    Rows,
    bare,
    differences,
    ending_of,
    has_mark,
    is_line,
    is_saved_form,
    with_ending,
)
from tadka.tools.diff import WORDY, Span, spans_between
from tadka_protocol.events import FileChange

CHANGED_SINCE = "someone has changed these lines since"
NO_COPY = "no copy of the file is kept: it is too large or unreadable, or there was no room"
NOT_TOLD_APART = "no copy of what the session left is kept, so later edits can't be told from it"
ID_PREFIX, ID_LENGTH = 3, 12
"""An id has so many hexadecimal digits for its file, and so many in all."""


@dataclass(frozen=True)
class Hunk:
    id: str
    start: int
    end: int
    """Its place among the file's present rows."""
    old: Rows
    new: Rows
    doubt: str | None = None
    """Why `new` may hold someone else's work."""
    inferred: bool = False
    is_reverted: bool = False
    """Whether it was reverted, or taken out by hand. It waits again only if `new` comes back."""


def id_prefix(path: str) -> str:
    """Return how the ids of a file's hunks begin, so that few files need a look."""
    return _digest(path)[:ID_PREFIX]


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[: ID_LENGTH - ID_PREFIX]


@dataclass
class TrackedFile:
    """A file's rows at some point, and the session's hunks in them, from the top down."""

    rows: Rows = ()
    hunks: list[Hunk] = field(default_factory=list)
    users_rows: frozenset[bytes] = frozenset()
    """What the user wrote in hunks that the session then changed. No `old` has these rows."""
    displaced: frozenset[bytes] = frozenset()
    """Those that the session took away. They may turn up in any hunk, as after `git stash pop`."""

    def present(self, hunk: Hunk) -> Rows:
        return self.rows[hunk.start : hunk.end]

    def waiting(self) -> list[Hunk]:
        """Return the hunks, but for those that a revert or the user's own edit has taken out."""
        return [hunk for hunk in self.hunks if not self._is_taken_out(hunk)]

    def conflict(self, hunk: Hunk) -> str | None:
        """Return why a hunk can't be reverted, or None if it can."""
        if hunk.doubt:
            return hunk.doubt
        present = self.present(hunk)
        if present != hunk.new and not is_saved_form(present, hunk.new):
            return NOT_TOLD_APART if has_mark(hunk.new, UNKNOWN) else CHANGED_SINCE
        if self.displaced and self.displaced.intersection(bare(hunk.new)) - {*bare(hunk.old)}:
            return CHANGED_SINCE
        return NO_COPY if has_mark(hunk.old, UNKNOWN) or has_mark(hunk.new, UNKNOWN) else None

    def without(self, hunks: Sequence[Hunk], start: int = 0, end: int | None = None) -> Rows:
        """Return the rows from `start` to `end` as they would be with these hunks reverted."""
        rows: list[bytes] = []
        for hunk in hunks:
            rows += [*self.rows[start : hunk.start], *self._restored(hunk)]
            start = hunk.end
        return [*rows, *self.rows[start:end]]

    def keep(self, ids: Container[str]) -> None:
        if self.users_rows:
            kept = (row for hunk in self.hunks if hunk.id in ids for row in self.present(hunk))
            self.users_rows -= (rows := {*bare(kept)})
            self.displaced -= rows
        self.hunks = [hunk for hunk in self.hunks if hunk.id not in ids]

    def revert(self, ids: Container[str]) -> None:
        self.rows = self.without([hunk for hunk in self.hunks if hunk.id in ids])
        hunks, shift = [], 0
        for hunk in self.hunks:
            now = _shifted(hunk, shift)
            if hunk.id in ids:
                now = replace(now, end=now.start + len(hunk.old), is_reverted=True)
                shift = now.end - hunk.end
            hunks.append(now)
        self.hunks = hunks

    def edit_by_user(self, rows: Rows) -> None:
        """Take on rows that someone else has left, and move each hunk to where its place is now."""
        before, self.rows = self.rows, rows
        if not self.hunks or rows == before:
            return
        places = _Places(spans_between(bare(before), bare(rows)))
        ending = ending_of(rows)
        is_converted = ending_of(before) not in (None, ending) and with_ending(rows, ending) == rows
        moved: list[Hunk] = []
        for hunk in self.hunks:
            start, end = places.of(hunk)
            start = max(start, moved[-1].end) if moved else start
            doubt = hunk.doubt or (CHANGED_SINCE if places.rewrote_around(hunk) else None)
            now = replace(hunk, start=start, end=max(start, end), doubt=doubt)
            if is_converted and bare(now.old) != bare(now.new):
                now = replace(now, old=with_ending(now.old, ending))
            moved.append(self._narrowed(self._no_longer_last(now)))
        self.hunks = moved

    def edit_by_session(self, rows: Rows, change: FileChange, seq: int) -> None:
        """Take on rows that the session has left. Hunks that the change touches become new ones."""
        hunks: list[Hunk] = []
        shift = 0
        for group in _groups(self.hunks, differences(self.rows, rows)):
            if group.is_changed:
                start, shift = group.start + shift, shift + group.growth
                hunks += self._merged(group, rows[start : group.end + shift], start, change, seq)
                continue
            for hunk in group.hunks:
                same = replace(hunk, is_reverted=True) if self._is_taken_out(hunk) else hunk
                hunks.append(_shifted(same, shift))
        self.rows, self.hunks = rows, hunks
        waiting = self.waiting()
        if len(waiting) > 1 and self.without(waiting) == rows:
            self.hunks = []  # Among equal lines, they have cancelled out.

    def _merged(
        self, group: "_Group", new: Rows, start: int, change: FileChange, seq: int
    ) -> Iterator[Hunk]:
        """Yield the hunks that a group's earlier hunks and its `new` rows add up to."""
        waiting = [hunk for hunk in group.hunks if not self._is_taken_out(hunk)]
        old = self.without(waiting, group.start, group.end)
        doubt = change.doubt or next(filter(None, map(self.conflict, waiting)), None)
        inferred = bool(change.inferred) or any(hunk.inferred for hunk in waiting)
        for hunk in waiting:
            written = {*bare(self.present(hunk))} - {*bare([*hunk.old, *hunk.new])}
            self.users_rows |= {row for row in written if is_line(row) and WORDY.search(row)}
        if self.users_rows:
            gone = {*bare(self.rows[group.start : group.end])} - {*bare(new)}
            self.displaced |= self.users_rows & gone
        earlier_ids = {(tuple(hunk.old), tuple(hunk.new)): hunk.id for hunk in group.hunks}
        # Earlier hunks may be partly undone by now, which only a new comparison shows.
        whole = [Span(0, len(old), 0, len(new))]
        for i, i_end, j, j_end in differences(old, new) if group.hunks else whole:
            sides = old[i:i_end], new[j:j_end]
            name = id_prefix(change.path) + _digest(
                change.path, seq, start + j, i_end - i, j_end - j
            )
            name = earlier_ids.pop((tuple(sides[0]), tuple(sides[1])), name)
            yield Hunk(name, start + j, start + j_end, *sides, doubt, inferred)

    def _restored(self, hunk: Hunk) -> Rows:
        """Return the rows to put back. A final newline that the user added or removed stays so."""
        present = self.present(hunk)
        if not (present and hunk.old and hunk.new):
            return hunk.old
        is_ended = present[-1].endswith(b"\n")
        if is_ended == hunk.new[-1].endswith(b"\n") or self.conflict(hunk):
            return hunk.old
        ending = present[-1].removeprefix(present[-1].rstrip(b"\r\n"))
        last = hunk.old[-1].rstrip(b"\r\n") + ending
        return [*hunk.old[:-1], last or hunk.old[-1]]

    def _is_taken_out(self, hunk: Hunk) -> bool:
        present = self.present(hunk)
        if present == hunk.old or not (hunk.old or hunk.new):
            return True
        if hunk.is_reverted and self.conflict(hunk):
            return True
        return present != hunk.new and bare(present) == bare(hunk.old) != bare(hunk.new)

    def _no_longer_last(self, hunk: Hunk) -> Hunk:
        """Leave out of a hunk the file's last line, if it is there only for getting an ending.

        That ending is the user's too, once they have written below that line.
        """
        if len(hunk.old) != 1 or not is_line(last := hunk.old[0]) or last.endswith(b"\n"):
            return hunk
        rest = self.rows[hunk.start : -1]
        if bare(hunk.new[:1]) == bare(rest[:1]) == bare([last]) and len(rest) > len(hunk.new):
            start = hunk.start + 1
            return replace(hunk, start=start, end=max(start, hunk.end), old=(), new=hunk.new[1:])
        return hunk

    def _narrowed(self, hunk: Hunk) -> Hunk:
        """Leave out lines added next to a hunk, which a comparison may place inside it."""
        size, present = len(hunk.new), self.present(hunk)
        if hunk.old and not (size or hunk.is_reverted or has_mark(hunk.old, MODE)):
            is_typed_again = any(set(bare(present)).intersection(bare(hunk.old)))
            if not (is_typed_again or self._is_taken_out(hunk)):
                return replace(hunk, end=hunk.start)
        if 0 < size < hunk.end - hunk.start and not self._is_taken_out(hunk):
            for start in (hunk.start, hunk.end - size):
                if bare(self.rows[start : start + size]) == bare(hunk.new):
                    return replace(hunk, start=start, end=start + size)
        return hunk


def _shifted(hunk: Hunk, by: int) -> Hunk:
    return replace(hunk, start=hunk.start + by, end=hunk.end + by) if by else hunk


class _Places:
    """Tells where an edit has moved the places between rows."""

    def __init__(self, spans: list[Span]) -> None:
        self._spans, self._starts = spans, [span.old_start for span in spans]

    def of(self, hunk: Hunk) -> tuple[int, int]:
        """Return a hunk's new place. Rows added at its edge stay outside, unless it has none."""
        start = self._moved(hunk.start, bisect_right(self._starts, hunk.start))
        end = self._moved(hunk.end, bisect_left(self._starts, hunk.end))
        return (end, start) if hunk.start == hunk.end else (start, end)

    def rewrote_around(self, hunk: Hunk) -> bool:
        """Return whether a hunk that only removed rows has lost both of its neighbours."""
        earlier = bisect_left(self._starts, hunk.start)
        return not hunk.new and earlier > 0 and self._spans[earlier - 1].old_end > hunk.end

    def _moved(self, place: int, spans_before: int) -> int:
        if not spans_before:
            return place
        span = self._spans[spans_before - 1]
        if place >= span.old_end:
            return place - span.old_end + span.new_end
        return min(place - span.old_start + span.new_start, span.new_end)


@dataclass
class _Group:
    """Earlier hunks and spans of a new change that overlap or touch."""

    start: int
    end: int
    hunks: list[Hunk] = field(default_factory=list)
    is_changed: bool = False
    growth: int = 0
    """How many more rows it has after the change."""


def _groups(hunks: list[Hunk], spans: list[Span]) -> Iterator[_Group]:
    parts = [_Group(hunk.start, hunk.end, [hunk]) for hunk in hunks]
    for i, i_end, j, j_end in spans:
        parts.append(_Group(i, i_end, is_changed=True, growth=(j_end - j) - (i_end - i)))
    group: _Group | None = None
    for part in sorted(parts, key=attrgetter("start")):
        if group and part.start <= group.end:
            group.end = max(group.end, part.end)
            group.hunks += part.hunks
            group.is_changed |= part.is_changed
            group.growth += part.growth
            continue
        if group:
            yield group
        group = part
    if group:
        yield group
