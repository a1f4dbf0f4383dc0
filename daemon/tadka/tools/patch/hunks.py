"""Finding where a patch's hunks belong in a file, and applying them.

A hunk has no line numbers. As models are trained to expect, it belongs at the first place that fits
after the hunk before it and after its own anchors. If there is none, as when hunks are out of order
or an anchor is misquoted, it may still go to a place that is the only one to fit.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise, product
from typing import NamedTuple

from tadka.kernel.errors import ToolError
from tadka.tools.notebook import Notebook, open_document
from tadka.tools.patch.parse import Hunk
from tadka.tools.suggestions import closest_text
from tadka.tools.text import Document

_TO_ASCII = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u201a\u201b", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys([*map(chr, range(0x2002, 0x200B)), *"\u00a0\u202f\u205f\u3000"], " ")
)


def _as_it_looks(line: str) -> str:
    """Remove what a model can't be expected to copy. The indentation stays."""
    return line.rstrip().translate(_TO_ASCII)


def _plain(line: str) -> str:
    return _as_it_looks(line).lstrip()


_Form = Callable[[str], str]
_FORMS: tuple[_Form, ...] = (str, str.rstrip, str.strip, _plain)
"""The forms in which lines are compared, from the strictest to the most lenient."""


class _Run(NamedTuple):
    """The lines from `start` up to `end` give way to `new`."""

    start: int
    end: int
    new: list[str]


def apply_hunks(name: str, data: bytes, hunks: Sequence[Hunk]) -> tuple[bytes, list[str]]:
    """Return a file's new bytes, and notes on the hunks that may not have done what was meant."""
    document = open_document(name, data)
    lines = _Lines(document.view)
    runs: list[_Run] = []
    places: list[tuple[int, list[int]]] = []
    notes: list[str] = []
    position = 0
    for number, hunk in enumerate(hunks, 1):
        try:
            hunk, start = _place(lines, hunk, position)
        except ToolError as error:
            raise ToolError(f"Hunk {number} of {name} does not apply. {error}") from None
        runs += _runs(hunk, start)
        notes += (f"Hunk {number} {doubt}." for doubt in _doubts(lines, hunk, start))
        places.append((start, _rivals(lines, hunk, position, start)))
        position = start + len(hunk.old)
    taken = {start for start, _ in places}
    notes += [
        f"Hunk {number} went to line {start + 1}, but fitted line {others[0] + 1} too."
        for number, (start, others) in enumerate(places, 1)
        if others and others[0] not in taken
    ]
    runs.sort(key=lambda run: (run.start, run.end))
    for run, following in pairwise(runs):
        if following.start < run.end:
            raise ToolError(f"Two hunks change line {following.start + 1} of {name}. Join them.")
    if isinstance(document, Notebook):
        cells = _with_runs(document.view.encode(), runs).decode()
        return document.replace([0], document.view, cells), notes
    return _with_runs(data, runs), notes


class _Lines:
    """A file's lines, joined once in each form so that a search for several is one `str.find`."""

    def __init__(self, view: str) -> None:
        self.view = view
        self.lines = view.removesuffix("\n").split("\n") if view else []
        self._joined: dict[_Form, tuple[str, list[int]]] = {}

    def find(
        self, wanted: Sequence[str], start: int, forms: Sequence[_Form] = _FORMS, ending: str = "\n"
    ) -> list[int]:
        """Return the first two places of `wanted` from `start` on, in the strictest form with any.

        With no `ending`, the last wanted line need only be the beginning of a line.
        """
        for form in forms:
            if form not in self._joined:
                lines = [*map(form, self.lines)]
                offsets = [*accumulate((len(line) + 1 for line in lines), initial=0)]
                self._joined[form] = "\n".join(["", *lines, ""]), offsets
            text, offsets = self._joined[form]
            part = "\n" + "\n".join(map(form, wanted)) + ending
            if (first := text.find(part, offsets[start])) >= 0:
                second = text.find(part, first + 1)
                return [bisect_left(offsets, at) for at in (first, second) if at >= 0]
        return []

    def after(
        self, anchors: Sequence[str], start: int, forms: Sequence[_Form] = _FORMS
    ) -> int | None:
        """Return the place after the last of the anchors, or `None` if one of them is missing."""
        for anchor in anchors:
            found = self.find([anchor], start, forms) or self.find([anchor], start, forms, "")
            if not found:
                return None
            # An inner anchor is mostly written without its indentation, so the nearest one counts.
            start, forms = found[0] + 1, [_plain]
        return start


def _place(lines: _Lines, hunk: Hunk, position: int) -> tuple[Hunk, int]:
    """Return the hunk as it fits, and its first line. `position` is where the one before ended."""
    if not hunk.old:
        return hunk, _place_of_insertion(lines, hunk, position)
    # An empty last line may only set the hunk apart from the next, or stand for the final newline.
    trimmed = replace(hunk, lines=[*hunk.lines])
    while trimmed.lines[-1:] == [" "]:
        trimmed.lines.pop()
    variants = [hunk, trimmed] if trimmed != hunk and trimmed.old else [hunk]
    # The anchor may mean the first line that is just like it, or an indented one before that.
    starts = [lines.after(hunk.anchors, position, forms) for forms in (_FORMS, [_plain])]
    for forms, start, each in product(_comparisons(hunk), dict.fromkeys(starts), variants):
        if start is None:
            continue
        last_place = len(lines.lines) - len(each.old)
        found = lines.find(each.old, max(last_place if hunk.at_end else 0, start), forms)
        # Where the model relied on numbers, the first of several places would be a guess.
        if found and not (hunk.has_numbers and found[1:]):
            return each, found[0]
    # An anchor's own line is searched too, since models repeat it as the hunk's first.
    start = max((lines.after(hunk.anchors, 0) or 0) - 1, 0)
    for each in variants:
        found = lines.find(each.old, start)
        if len(found) == 1 or (found and hunk.anchors and found[0] == start):
            return each, found[0]
        if found:
            raise ToolError(
                f"It fits at line {found[0] + 1} and at line {found[1] + 1}. Keep the hunks in the "
                "file's order, and add lines around it, or a real line above it after its @@."
            )
    where = f"after line {start + 1}, which its @@ names" if start else "in the file"
    closest = closest_text(lines.view, "\n".join(hunk.old))
    raise ToolError(f"Its lines are not {where}. {closest}")


def _comparisons(hunk: Hunk) -> list[Sequence[_Form]]:
    """Return the forms to try in turn. Under an anchor, being near counts above being exact."""
    if not hunk.anchors:
        return [_FORMS]
    is_tidy = all(line == _as_it_looks(line) for line in hunk.old)
    return [[_as_it_looks] if is_tidy else [str, _as_it_looks], [_plain]]


def _rivals(lines: _Lines, hunk: Hunk, position: int, start: int) -> list[int]:
    """Return the other places that a hunk, which went to `start`, may have been meant for."""
    if not hunk.old or hunk.at_end:
        return []
    if not hunk.anchors:
        return lines.find(hunk.old, start)[1:]
    if (under_anchor := lines.after(hunk.anchors, position)) is None:
        return []
    return [place for place in lines.find(hunk.old, under_anchor, [_plain]) if place < start]


def _doubts(lines: _Lines, hunk: Hunk, start: int) -> Iterator[str]:
    """Yield what was overlooked to make a hunk fit at `start`."""
    if lines.after(hunk.anchors, 0) is None:
        yield f"went to line {start + 1}, though the line after its @@ is not in the file"
    if any(line[0] == "+" for line in hunk.lines):
        for place, line in enumerate(hunk.old, start):
            if _as_it_looks(line) != _as_it_looks(lines.lines[place]):
                yield f"was indented unlike line {place + 1}, so check its new lines' indentation"
                break


def _place_of_insertion(lines: _Lines, hunk: Hunk, position: int) -> int:
    """Place a hunk that only adds lines: under its anchor if it has one, or else at the end."""
    if hunk.has_numbers and lines.lines and not hunk.at_end:
        raise ToolError("Line numbers are not used. Give a line that stays, next to the new ones.")
    if hunk.at_end or not hunk.anchors:
        return len(lines.lines)
    if start := lines.after(hunk.anchors, position) or lines.after(hunk.anchors, 0):
        return start
    closest = closest_text(lines.view, hunk.anchors[-1])
    raise ToolError(f"The line after its @@ is not in the file. {closest}")


def _runs(hunk: Hunk, start: int) -> Iterator[_Run]:
    """Yield what a hunk changes. The lines that stay are left out, so they keep their bytes."""
    for stays, group in groupby(hunk.lines, lambda line: line[0] == " "):
        lines = [*group]
        end = start + sum(line[0] != "+" for line in lines)
        if not stays:
            yield _Run(start, end, [line[1:] for line in lines if line[0] == "+"])
        start = end


def _with_runs(data: bytes, runs: Sequence[_Run]) -> bytes:
    """Return the file's new bytes. If it had no final newline, it still has none."""
    document = Document(data)
    if lacks_newline := document.view[-1:] not in ("", "\n"):
        document = Document(data + document.newline.encode())
    view = document.view
    offsets = [*accumulate((len(line) + 1 for line in view.split("\n")), initial=0)]
    after = document.replace_each(
        (offsets[start], view[offsets[start] : offsets[end]], "".join(f"{x}\n" for x in new))
        for start, end, new in runs
    )
    return after.removesuffix(b"\n").removesuffix(b"\r") if lacks_newline else after
