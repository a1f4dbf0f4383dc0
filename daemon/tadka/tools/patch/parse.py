"""Reading a patch's text into a section for each file."""

import re
from dataclasses import dataclass, field

from tadka.kernel.errors import ToolError
from tadka.tools.text import encode, with_lf

MAX_CHARACTERS, MAX_SECTIONS, MAX_HUNKS = 2_000_000, 200, 1_000

_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_MOVE = "*** Move to:"
_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File:(.*)")
_LINE_NUMBERS = re.compile(r"@@ -\d+(,\d+)? \+\d+(,\d+)? @@")
_EXAMPLE = f"""{_BEGIN}
*** Update File: app.py
@@ def main():
 a line that stays
-a line to remove
+a line to add
*** Add File: new.py
+its first line
*** Delete File: old.py
{_END}"""


@dataclass
class Hunk:
    """One stretch of a file, and how it changes."""

    anchors: list[str] = field(default_factory=list)
    """The texts after its `@@`: lines that come before it in the file, such as a function's."""
    lines: list[str] = field(default_factory=list)
    """Its lines, each behind a space, `-` or `+`."""
    at_end: bool = False
    has_numbers: bool = False
    """Whether its `@@` has a unified diff's line numbers. Models miscount, so they aren't used."""

    @property
    def old(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "+"]

    @property
    def new(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "-"]


@dataclass
class Section:
    """What a patch does to one file."""

    verb: str
    """`Add`, `Update` or `Delete`."""
    path: str
    move_to: str | None = None
    hunks: list[Hunk] = field(default_factory=list)
    content: str = ""
    """The text of a file that is added."""


def parse(patch: str) -> list[Section]:
    """Return a patch's sections, or raise `ToolError` with the line that is wrong."""
    if len(patch) > MAX_CHARACTERS:
        raise ToolError(f"A patch has at most {MAX_CHARACTERS:,} characters. Split it up.")
    encode(patch)  # Refuse text that can't be encoded.
    found: list[tuple[Section, list[str]]] = []
    for line in _inside_envelope(with_lf(patch).split("\n")):
        # Indented, a header would look like a line that stays. Before the first, there are none.
        if header := _HEADER.match(line if found else line.lstrip()):
            found.append((Section(header[1], _path(header[2], line)), []))
        elif found:
            found[-1][1].append(line)
        elif line.strip():
            raise _malformed(f"The line {line[:100]!r} comes before any file is named")
    if not found:
        raise _malformed("The patch names no file")
    for section, body in found:
        while body and not body[-1]:  # Empty lines only set the sections apart.
            body.pop()
        _read_body(section, body)
    if len(found) > MAX_SECTIONS or sum(len(each.hunks) for each, _ in found) > MAX_HUNKS:
        raise ToolError(
            f"A patch has at most {MAX_SECTIONS} files and {MAX_HUNKS:,} hunks. Split it up."
        )
    return [section for section, _ in found]


def _inside_envelope(lines: list[str]) -> list[str]:
    """Return the lines from `Begin` to `End`. A code fence or a here-document may lie around."""
    marks = [n for n, line in enumerate(lines) if line.strip() in (_BEGIN, _END)]
    if not marks or lines[marks[0]].strip() != _BEGIN:
        raise _malformed(f"The patch does not begin with the line {_BEGIN!r}")
    first, last = marks[0], marks[-1]
    if lines[last].strip() != _END:
        raise _malformed(f"The patch does not end with the line {_END!r}, so it may be cut off")
    for line in (*lines[:first], *lines[last + 1 :]):
        if line.startswith(("***", "@@", "+", "-")):
            raise _malformed(f"The line {line[:100]!r} is outside of the patch")
    # Several patches in a row are taken as one.
    return [line for line in lines[first + 1 : last] if line.rstrip() not in (_BEGIN, _END)]


def _path(text: str, line: str) -> str:
    if not text.strip():
        raise _malformed(f"The line {line.strip()!r} has no path")
    return text.strip()


def _read_body(section: Section, body: list[str]) -> None:
    if section.verb == "Add":
        if body and body[-1].rstrip() == _END_OF_FILE:
            body.pop()
        if wrong := next((line for line in body if line and line[0] != "+"), None):
            raise _malformed(f"In the new file {section.path}, the line {wrong[:100]!r} lacks a +")
        section.content = "".join(f"{line[1:]}\n" for line in body)
    elif section.verb == "Delete":
        if any(line and not line.startswith(("-", "@@")) for line in body):
            raise _malformed(f"To delete {section.path}, give no lines after its name")
    else:
        if body and body[0].startswith(_MOVE):
            section.move_to = _path(body[0].removeprefix(_MOVE), body[0])
            del body[0]
        section.hunks = _hunks(section.path, body)
        if not (section.hunks or section.move_to):
            raise _malformed(f"The update of {section.path} has no lines")


def _hunks(path: str, body: list[str]) -> list[Hunk]:
    hunks = [Hunk()]
    for line in body:
        hunk = hunks[-1]
        if line.startswith("@@"):
            if hunk.lines:  # Otherwise it narrows down the `@@` above it.
                hunks.append(hunk := Hunk())
            if _LINE_NUMBERS.match(line):
                hunk.has_numbers = True
            elif line.strip("@ \t"):
                hunk.anchors.append(line[2:].removeprefix(" ").removesuffix(" @@"))
        elif line.rstrip() == _END_OF_FILE:
            hunk.at_end = True
        elif line[:1] in (" ", "-", "+"):
            hunk.lines.append(line)
        elif not line:
            if hunk.lines:
                hunk.lines.append(" ")
        elif not line.startswith("\\ No newline"):
            raise _malformed(
                f"In the update of {path}, the line {line[:100]!r} does not begin with a space, "
                "-, + or @@"
            )
    return [hunk for hunk in hunks if hunk.lines]


def _malformed(problem: str) -> ToolError:
    return ToolError(f"{problem}. Nothing was changed. A patch looks like this:\n{_EXAMPLE}")
