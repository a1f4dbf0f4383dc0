"""Unified diffs, at a cost that grows with the files' length and not with its square.

difflib is quadratic or worse on long or repetitive files. So lines that occur once on each side
anchor the comparison, as in a patience diff, and difflib sees only short stretches between them.
"""

import difflib
import io
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, count
from operator import ne, not_
from typing import NamedTuple

from tadka_protocol.diffs import TITLE

DIFF_LIMIT = 1_000_000
_MAX_DIFFLIB_PAIRS = 2_500
WORDY = re.compile(rb"[\w\x80-\xff]")
"""What a line needs to be an anchor. A blank line or a bracket is unique only by chance."""

_Match = tuple[int, int, int]
"""A run of equal lines: its start in the old file, its start in the new file, and its length."""


class Span(NamedTuple):
    """A range of old lines, and the range of new lines that replaces it."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def unified_diff(name: str, before: bytes | None, after: bytes) -> str:
    """Return a diff in git's format. `before` is `None` for a new file."""
    if before == after:
        return ""
    return _header(None if before is None else name, name) + _body(before, after, DIFF_LIMIT)


def titled_diff(
    old_name: str, new_name: str, before: bytes | None, after: bytes | None, limit: int
) -> str:
    """Return one file's part of a diff of several. With a `limit` of 0, it is a binary file."""
    title = f"{TITLE}{_in_tree('a', old_name)} {_in_tree('b', new_name)}\n"
    if old_name != new_name:
        title += f"rename from {old_name}\nrename to {new_name}\n"
    header = _header(None if before is None else old_name, None if after is None else new_name)
    return title + header + (_body(before, after, limit) if limit else "\\ Binary file\n")


def _header(old_name: str | None, new_name: str | None) -> str:
    return f"--- {_in_tree('a', old_name)}\n+++ {_in_tree('b', new_name)}\n"


def _in_tree(tree: str, name: str | None) -> str:
    if name is None:
        return "/dev/null"
    return name if name.startswith("/") else f"{tree}/{name}"


def _body(before: bytes | None, after: bytes | None, limit: int) -> str:
    old, new = io.BytesIO(before or b"").readlines(), io.BytesIO(after or b"").readlines()
    return cut_diff(diff_of_lines(old, new), limit)


def shared_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """Return how many items the sequences share at their start, and how many more at their end."""
    head = _shared_length(old, new)
    return head, _shared_length(old[head:][::-1], new[head:][::-1])


def changed_spans(old: list[str], new: list[str]) -> list[Span]:
    """Return the ranges in which two lists of text lines differ."""
    sides = ([line.encode(errors="surrogatepass") for line in side] for side in (old, new))
    return _Matcher(*sides).spans()


def spans_between(old: Sequence[bytes], new: Sequence[bytes]) -> list[Span]:
    """Return the ranges in which two lists of lines differ. No two of them touch.

    Unique lines anchor even the short stretches. Otherwise a run of blank lines or brackets could
    make a line that nobody touched look removed in one range and added in another.
    """
    head, tail = shared_ends(old, new)
    old_rest, new_rest = old[head : len(old) - tail], new[head : len(new) - tail]
    old_shared = [*map(set(new_rest).__contains__, old_rest)]
    new_shared = [*map(set(old_rest).__contains__, new_rest)]
    if [*compress(old_rest, old_shared)] != [*compress(new_rest, new_shared)]:
        return _Matcher([*old], [*new], short=0).spans()
    # Every line that both sides have is in order, as after most replacements. This is much quicker.
    removed, added = _gaps(old_shared), _gaps(new_shared)
    spans, i, j = [], head, head
    for shared in sorted(removed.keys() | added.keys()):
        i_end, j_end = i + removed.get(shared, 0), j + added.get(shared, 0)
        spans.append(Span(shared + i, shared + i_end, shared + j, shared + j_end))
        i, j = i_end, j_end
    return spans


def _gaps(is_shared: list[bool]) -> dict[int, int]:
    """Count the lines that the other side lacks, by how many shared lines stand before them."""
    gaps: dict[int, int] = {}
    for earlier, place in enumerate(compress(count(), map(not_, is_shared))):
        gaps[place - earlier] = gaps.get(place - earlier, 0) + 1
    return gaps


def diff_of_lines(old: list[bytes], new: list[bytes]) -> str:
    """Return the hunks of a diff, with no header."""
    return b"".join(_hunks(old, new)).decode(errors="replace")


def hunk_of_lines(
    at: int, above: Sequence[bytes], old: list[bytes], new: list[bytes], below: Sequence[bytes]
) -> str:
    """Return the hunk that replaces `old` with `new` after `at` lines, between its context."""
    start, shared = at - len(above), len(above) + len(below)
    header = _hunk_header(start, start + shared + len(old), start, start + shared + len(new))
    marked = (b" ", above), (b"-", old), (b"+", new), (b" ", below)
    lines = (part for mark, side in marked for part in _prefixed(mark, side))
    return b"".join([header, *lines]).decode(errors="replace")


def cut_diff(diff: str, limit: int) -> str:
    if len(diff) <= limit:
        return diff
    kept = diff[:limit].removesuffix("\n")
    return f"{kept}\n\\ Diff cut: {len(diff) - limit:,} more characters\n"


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    for group in _Matcher(old, new).get_grouped_opcodes():
        (_, i, _, j, _), (_, _, i_end, _, j_end) = group[0], group[-1]
        yield _hunk_header(i, i_end, j, j_end)
        for kind, i, i_end, j, j_end in group:
            yield from _prefixed(b" " if kind == "equal" else b"-", old[i:i_end])
            if kind != "equal":
                yield from _prefixed(b"+", new[j:j_end])


def _hunk_header(i: int, i_end: int, j: int, j_end: int) -> bytes:
    return f"@@ -{_hunk_range(i, i_end)} +{_hunk_range(j, j_end)} @@\n".encode()


def _hunk_range(start: int, end: int) -> str:
    """Format a range for a hunk's header. An empty range is named by the line before it."""
    first_line = start + 1 if end > start else start
    return str(first_line) if end - start == 1 else f"{first_line},{end - start}"


def _prefixed(mark: bytes, lines: Sequence[bytes]) -> Iterator[bytes]:
    if lines:
        yield mark + mark.join(lines)
        if not lines[-1].endswith(b"\n"):
            yield b"\n\\ No newline at end of file\n"


class _Matcher(difflib.SequenceMatcher[bytes]):
    """A matcher that keeps difflib's grouping into hunks, but aligns the lines with `_align`."""

    def __init__(
        self, old: list[bytes], new: list[bytes], *, short: int = _MAX_DIFFLIB_PAIRS
    ) -> None:
        """`short` is the most pairs of lines that difflib aligns without a look for anchors."""
        super().__init__(None, [], [])
        self._old, self._new, self._short = old, new, short

    def spans(self) -> list[Span]:
        return [Span(*code[1:]) for code in self.get_opcodes() if code[0] != "equal"]

    def get_matching_blocks(self) -> list[difflib.Match]:
        runs = [[0, 0, 0]]
        for i, j, size in _align(self._old, self._new, 0, 0, 3, self._short):
            last = runs[-1]
            if (last[0] + last[2], last[1] + last[2]) == (i, j):
                last[2] += size
            elif size:
                runs.append([i, j, size])
        return [difflib.Match(*run) for run in [*runs, [len(self._old), len(self._new), 0]]]


def _align(
    old: list[bytes], new: list[bytes], i: int, j: int, depth: int, short: int
) -> Iterator[_Match]:
    """Yield the runs of equal lines in two stretches, which start at the lines `i` and `j`."""
    head, tail = shared_ends(old, new)
    yield i, j, head
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    i, j = i + head, j + head
    if not set(old).isdisjoint(new):
        yield from _align_rest(old, new, i, j, depth, short)
    yield i + len(old), j + len(new), tail


def _align_rest(
    old: list[bytes], new: list[bytes], i: int, j: int, depth: int, short: int
) -> Iterator[_Match]:
    """Align stretches with no shared ends: by anchors, with difflib, or else by position."""
    pairs = len(old) * len(new)
    if pairs > short and depth and (anchors := _anchors(old, new)):
        a = b = equal = 0  # The last `equal` lines before `a` and `b` match.
        for a_end, b_end in [*anchors, (len(old), len(new))]:
            if old[a:a_end] == new[b:b_end]:
                equal += a_end - a
            else:
                yield i + a - equal, j + b - equal, equal
                yield from _align(old[a:a_end], new[b:b_end], i + a, j + b, depth - 1, short)
                equal = 0
            a, b, equal = a_end + 1, b_end + 1, equal + 1
        yield i + a - equal, j + b - equal, equal - 1  # The last pair is no anchor.
    elif pairs <= _MAX_DIFFLIB_PAIRS:
        for a, b, size in difflib.SequenceMatcher(None, old, new).get_matching_blocks():
            yield i + a, j + b, size
    elif len(old) == len(new):
        yield from ((i + n, j + n, 1) for n, line in enumerate(old) if line == new[n])


def _shared_length(old: Sequence[object], new: Sequence[object]) -> int:
    unequal = compress(count(), map(ne, old, new))
    return next(unequal, min(len(old), len(new)))


def _anchors(old: list[bytes], new: list[bytes]) -> list[tuple[int, int]]:
    """Return the positions of the longest series of unique lines that both sides have in order."""
    in_old, in_new = Counter(old), Counter(new)
    unique = ((j, line) for j, line in enumerate(new) if in_new[line] == 1 == in_old[line])
    new_positions = {line: j for j, line in unique if WORDY.search(line)}
    pairs = [(i, new_positions[line]) for i, line in enumerate(old) if line in new_positions]
    if [j for _, j in pairs] == [*new_positions.values()]:  # No line has moved, as is usual.
        return pairs
    ends: list[int] = []  # For each length, the lowest `j` at which such a series ends.
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    series: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(series) - 1:
            series.append(pair)
    return series[::-1]
