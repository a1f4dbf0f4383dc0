"""Suggesting what the model probably meant, when a path or the text of an edit is not there."""

import asyncio
import difflib
import heapq
import re
from collections import Counter
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.workspace import Workspace
from tadka.tools.results import display_path, lines_that_fit

_WORD = re.compile(r"\w+")
_MAX_COMPARED = 200
"""How many characters of a line difflib compares."""


async def missing_path_error(path: Path, workspace: Workspace) -> ToolError:
    """Return the error for a missing path, suggesting a name like its first missing part."""
    problem = f"{display_path(path, workspace)} does not exist."
    if "\ufffd" in str(path):
        return ToolError(f"{problem} For a name that is not UTF-8, use a wildcard in bash.")
    if "\\" in path.name:
        return ToolError(f"{problem} Separate folders with /, not with a backslash.")
    for folder in path.parents:
        try:
            entries = await workspace.entries(folder)
        except FileNotFoundError:
            continue
        except OSError:
            break  # A folder that can't be listed costs only the suggestion.
        name, *rest = path.relative_to(folder).parts
        names = {e.rstrip("/").lower(): e for e in entries if not rest or e.endswith("/")}
        if near := await asyncio.to_thread(difflib.get_close_matches, name.lower(), names, 1, 0.7):
            guess = folder.joinpath(names[near[0]], *rest)
            return ToolError(f"{problem} Did you mean {display_path(guess, workspace)}?")
        break
    return ToolError(f"{problem} Check the path, or search for the name.")


def closest_text(text: str, wanted: str) -> str:
    """Return advice for an edit whose `wanted` text is not in `text`, with the closest lines."""
    lines, wanted_lines = text.split("\n"), wanted.strip("\n").split("\n")
    if all(re.match(r"\d+\t", line) for line in wanted_lines):
        return "Leave out the line numbers that read shows, and the tab after each."
    squeezed, squeezed_wanted = _without_whitespace(lines), _without_whitespace(wanted_lines)
    start = _start_by_equal_lines(squeezed, squeezed_wanted)
    if start is None:
        start = _start_by_similar_line(lines, wanted_lines)
    if start is None:
        return "Nothing in the file is close to it. Read the file again."
    end = start + len(squeezed_wanted)
    hint = " It differs only in whitespace." if squeezed[start:end] == squeezed_wanted else ""
    numbered = (f"{n}\t{line[:1000]}" for n, line in enumerate(lines[start:end], start + 1))
    intro = f"The closest text follows; copy it exactly.{hint}"
    return "\n".join([intro, *lines_that_fit(numbered, 8000)])


def _without_whitespace(lines: list[str]) -> list[str]:
    return ["".join(line.split()) for line in lines]


def _start_by_equal_lines(lines: list[str], wanted: list[str]) -> int | None:
    """Return the start at which most lines are equal. Long and rare lines count for more."""
    offsets = {line: n for n, line in reversed(list(enumerate(wanted))) if line}
    occurrences = Counter(line for line in lines if line in offsets)
    votes: dict[int, float] = {}
    for n, line in enumerate(lines):
        if line in offsets:
            start = max(0, n - offsets[line])
            votes[start] = votes.get(start, 0) + len(line) / occurrences[line]
    # A lone `}` in common says less than a similar line would.
    if 4 * sum(map(len, occurrences)) < sum(map(len, offsets)):
        return None
    return max(votes, key=votes.__getitem__, default=None)


def _start_by_similar_line(lines: list[str], wanted: list[str]) -> int | None:
    """Return the start that puts the longest wanted line on the line most like it."""
    longest = max(wanted, key=lambda line: len(line.strip()))
    words = set(_WORD.findall(longest))
    candidates = heapq.nlargest(
        200, range(len(lines)), key=lambda n: len(words.intersection(_WORD.findall(lines[n])))
    )
    places = {lines[n].strip()[:_MAX_COMPARED]: n for n in reversed(candidates)}
    near = difflib.get_close_matches(longest.strip()[:_MAX_COMPARED], places, 1, 0.4)
    return max(0, places[near[0]] - wanted.index(longest)) if near else None
