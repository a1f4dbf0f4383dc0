"""Unified diffs, at a cost that grows with the files' length and not with its square.

difflib is quadratic or worse on long or repetitive files. So lines that occur once on each side
anchor the comparison, as in a patience diff, and difflib sees only short stretches between them.
"""

import difflib
import io
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

DIFF_LIMIT = 1_000_000
_DIFFLIB_PAIRS = 2_500

Run = tuple[int, int, int]
"""Equal lines: where they start in the old and in the new, and how many."""


def unified(name: str, before: bytes | None, after: bytes) -> str:
    """A diff in git's form. `before` is `None` for a new file."""
    if before == after:
        return ""
    old, new = io.BytesIO(before or b"").readlines(), io.BytesIO(after).readlines()
    source, target = (name, name) if name.startswith("/") else (f"a/{name}", f"b/{name}")
    header = f"--- {'/dev/null' if before is None else source}\n+++ {target}\n"
    body = b"".join(_hunks(old, new)).decode(errors="replace")
    if len(body) > DIFF_LIMIT:
        kept = body[:DIFF_LIMIT].removesuffix("\n")
        body = f"{kept}\n\\ Diff cut: {len(body) - DIFF_LIMIT:,} more characters\n"
    return header + body


def shared_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many items the two share at their start, and how many more at their end."""
    head = _shared(old, new)
    return head, _shared(old[head:][::-1], new[head:][::-1])


def changed_spans(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    """Where lines differ: the start and end in the old, then in the new."""
    sides = ([line.encode(errors="surrogatepass") for line in side] for side in (old, new))
    return [code[1:] for code in _Aligned(*sides).get_opcodes() if code[0] != "equal"]


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    for group in _Aligned(old, new).get_grouped_opcodes():
        (_, i, _, j, _), (_, _, i_end, _, j_end) = group[0], group[-1]
        yield f"@@ -{_span(i, i_end)} +{_span(j, j_end)} @@\n".encode()
        for kind, i, i_end, j, j_end in group:
            yield from _marked(b" " if kind == "equal" else b"-", old[i:i_end])
            if kind != "equal":
                yield from _marked(b"+", new[j:j_end])


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    if lines:
        yield mark + mark.join(lines)
        if not lines[-1].endswith(b"\n"):
            yield b"\n\\ No newline at end of file\n"


class _Aligned(difflib.SequenceMatcher[bytes]):
    """difflib's grouping into hunks, over our own alignment."""

    def __init__(self, old: list[bytes], new: list[bytes]) -> None:
        super().__init__(None, [], [])
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        runs = [[0, 0, 0]]
        for i, j, size in _align(self._old, self._new, 0, 0, depth=3):
            last = runs[-1]
            if (last[0] + last[2], last[1] + last[2]) == (i, j):
                last[2] += size
            elif size:
                runs.append([i, j, size])
        return [difflib.Match(*run) for run in [*runs, [len(self._old), len(self._new), 0]]]


def _align(old: list[bytes], new: list[bytes], i: int, j: int, depth: int) -> Iterator[Run]:
    """The equal runs of two stretches, which start at the lines `i` and `j`."""
    head, tail = shared_ends(old, new)
    yield i, j, head
    old, new, i, j = old[head : len(old) - tail], new[head : len(new) - tail], i + head, j + head
    if old and new:
        yield from _align_changed(old, new, i, j, depth)
    yield i + len(old), j + len(new), tail


def _align_changed(old: list[bytes], new: list[bytes], i: int, j: int, depth: int) -> Iterator[Run]:
    if len(old) * len(new) <= _DIFFLIB_PAIRS:
        for a, b, size in difflib.SequenceMatcher(None, old, new).get_matching_blocks():
            yield i + a, j + b, size
    elif depth and (anchors := _anchors(old, new)):
        a = b = 0
        for a_end, b_end in [*anchors, (len(old), len(new))]:
            if a < a_end and b < b_end:
                yield from _align(old[a:a_end], new[b:b_end], i + a, j + b, depth - 1)
            yield i + a_end, j + b_end, int(a_end < len(old))
            a, b = a_end + 1, b_end + 1
    elif len(old) == len(new):
        yield from ((i + n, j + n, 1) for n, line in enumerate(old) if line == new[n])


def _shared(old: Sequence[object], new: Sequence[object]) -> int:
    unequal = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(unequal, min(len(old), len(new)))


def _anchors(old: list[bytes], new: list[bytes]) -> list[tuple[int, int]]:
    """The longest series of lines that occur once on each side, in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    pairs = [(i, places[line]) for i, line in enumerate(old) if line in places]
    ends: list[int] = []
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
