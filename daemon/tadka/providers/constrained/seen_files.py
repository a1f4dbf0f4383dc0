"""The lines of each file that a small model has seen, and the edits that it can make to them.

Such a model can't copy a passage with its indentation, and forgets to repeat the lines that it
wants to keep. So it picks one of the lines that it was shown, and says what happens there.
"""

import os
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from tadka_protocol.messages import ToolCall, ToolResult

_GAP = "\0"
"""Stands for lines that the model has not been shown."""
_READ_LINE = re.compile(r"^(\d+)\t(.*)$", re.MULTILINE)
_SEARCH_LINE = re.compile(r"^(.+?):(\d+):(.*)$", re.MULTILINE)
PAGE_NOTE = re.compile(r"of (\d+)\. Continue with offset=(\d+)\.\]$")
"""The end of a `read` that has more to come: the file's length, and the next page's start."""
_MAX_LINES = 1000
_MAX_NEIGHBOURS = 5


class SeenFile:
    """The lines of one file that the model has been shown, with its own changes applied."""

    def __init__(self) -> None:
        self._lines: dict[int, str] = {}
        self._has_end = False
        self.length = 0
        """The number of the file's lines, if a `read` of a part has said."""

    def add(self, lines: Iterable[tuple[int, str]], has_end: bool = False) -> None:
        """Note some numbered lines. With `has_end`, the last of them is the file's last."""
        number = 0
        for number, line in lines:
            self._lines.pop(number, None)  # The latest come last, so that `choices` keeps them.
            self._lines[number] = line
        if has_end:
            self._lines = {n: line for n, line in self._lines.items() if n <= number}
            self._has_end = True

    def replace(self, old: str, new: str) -> None:
        """Follow an edit of the file."""
        numbers = range(1, max(self._lines, default=0) + 1)
        text = "\n".join(self._lines.get(number, _GAP) for number in numbers)
        lines = enumerate(text.replace(old, new).split("\n"), 1)
        self._lines = {number: line for number, line in lines if line != _GAP}

    def choices(self) -> list[str]:
        """Return the lines that the model can name: those that look like no other."""
        counts = Counter(line.strip() for line in self._lines.values())
        return [line for line, count in counts.items() if line and count == 1][-_MAX_LINES:]

    def find(self, named: str) -> int | None:
        """Return the number of the only line that is `named`, or else that contains it."""
        same = [number for number, line in self._lines.items() if line.strip() == named.strip()]
        found = same or [number for number, line in self._lines.items() if named in line]
        return found[0] if len(found) == 1 and named.strip() else None

    def last_line(self) -> int | None:
        """Return the number of the file's last line with text, if the model has seen the end."""
        numbers = (number for number, line in self._lines.items() if line.strip())
        return max(numbers, default=None) if self._has_end else None

    def was_read(self, number: int) -> bool:
        """Return whether a line was seen with those that follow it, as a search's hit is not."""
        following = range(number + 1, number + 4)
        end = max(self._lines) if self._has_end else following.stop
        return all(each in self._lines for each in following if each <= end)

    def is_whole_line(self, number: int, named: str) -> bool:
        """Return whether what the model named has all of the line's words."""
        return not re.search(r"\w", self._lines[number].replace(named.strip(), "", 1))

    def is_rewritten_by(self, text: str) -> bool:
        """Return whether the model saw the whole file, and wrote at least half as many lines."""
        is_whole = self._has_end and len(self._lines) == max(self._lines, default=0)
        return is_whole and 2 * len(text.splitlines()) >= len(self._lines)

    def edit_for(self, tool: str, number: int, named: str, new: str) -> tuple[str, str]:
        """Return the old and new text for a call of a line tool, at the line with this number."""
        becomes = self._new_lines(tool, number, named, new.strip("\n"))
        numbers = self._unique_passage(number, with_neighbour=not becomes)
        after = [line for n in numbers for line in (becomes if n == number else [self._lines[n]])]
        return "\n".join(self._lines[n] for n in numbers), "\n".join(after)

    def _new_lines(self, tool: str, number: int, named: str, new: str) -> list[str]:
        """Return what takes the place of the line."""
        line = self._lines[number]
        if tool == "append":
            return [line, "", "", new] if "\n" in new else [line, new]
        if tool == "insert_line":
            first, _, rest = new.partition("\n")
            if rest.strip() and first.strip() == line.strip():  # The model repeated the line.
                new = rest
            below = self._lines.get(number + 1, "")
            return [line, _indented(new, max(_margin(line), _margin(below), key=len))]
        # The model may have named only a part of the line, and may or may not repeat the rest.
        before, _, after = line.strip().partition(named.strip())
        if tool == "delete_line" or (not new.strip() and self.is_whole_line(number, named)):
            return []
        if before and not new.lstrip().startswith(before):
            new = before + new
        return [_indented(new.removesuffix(after) + after, _margin(line))]

    def _unique_passage(self, number: int, with_neighbour: bool) -> range:
        """Return a line's number, with as many around it as it takes to occur only once."""
        text = "\n".join(line for _, line in sorted(self._lines.items()))
        first = last = number
        for _ in range(_MAX_NEIGHBOURS):
            passage = "\n".join(self._lines[n] for n in range(first, last + 1))
            if text.find(passage) == text.rfind(passage) and (first < last or not with_neighbour):
                break
            if first - 1 in self._lines:
                first -= 1
            if last + 1 in self._lines:
                last += 1
        return range(first, last + 1)


def _margin(line: str) -> str:
    return line.removesuffix(line.lstrip()) if line.strip() else ""


def _indented(text: str, margin: str) -> str:
    """Move text to the margin, whether the model wrote it there, from column 0, or a mix."""
    first, _, rest = text.partition("\n")
    if not _margin(first) and rest and all(line.startswith(margin) for line in rest.split("\n")):
        return margin + text
    return textwrap.indent(textwrap.dedent(text), margin)


def path_of(args: dict[str, Any]) -> str:
    return os.path.normpath(str(args.get("path")))


def seen_files(steps: Iterable[tuple[ToolCall, ToolResult]]) -> dict[str, SeenFile]:
    """Return what these calls of `read`, `search`, `write` and `edit` showed of each file."""
    files: defaultdict[str, SeenFile] = defaultdict(SeenFile)
    for call, result in steps:
        path = path_of(call.args)
        if result.is_error:
            continue
        if call.name == "search":
            for name, number, line in _SEARCH_LINE.findall(result.text):
                files[name].add([(int(number), line)])
        elif call.name == "read" and (lines := _READ_LINE.findall(result.text)):
            # A last line with no number is a note, which says that more follows.
            has_end = bool(_READ_LINE.match(result.text.rpartition("\n")[2]))
            files[path].add(((int(number), line) for number, line in lines), has_end)
            if note := PAGE_NOTE.search(result.text):
                files[path].length = int(note[1])
        elif call.name == "write":
            files[path].add(enumerate(str(call.args.get("content")).split("\n"), 1), has_end=True)
        elif call.name == "edit" and path in files and "old_string" in call.args:
            files[path].replace(str(call.args["old_string"]), str(call.args.get("new_string")))
    return dict(files)
