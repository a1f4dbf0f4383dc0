"""Refusing a `write` over lines that the model has not seen, and following them through edits."""

from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.tool import ToolContext
from tadka.kernel.seams.workspace import Contents
from tadka.kernel.state.seen import Lines, every_line, in_both, line_ranges
from tadka.tools.diff import shared_ends
from tadka.tools.notebook import open_document
from tadka.tools.reading.lines import LINE_LIMIT
from tadka.tools.results import file_key

_MAX_LISTED = 10


def unseen_lines(
    context: ToolContext, path: Path, file: Contents, *, as_of_reply: bool = False
) -> Lines:
    return context.state.seen.unseen(
        file_key(path), file.version, in_program=context.in_program, as_of_reply=as_of_reply
    )


def unseen_error(name: str, data: bytes, unseen: Lines, write: str, edit: str) -> ToolError:
    """Return the error that names a file's unseen lines, and the way to go on.

    `write` and `edit` are the model's words for replacing a file, and for changing a part.
    """
    lines = _split(name, data)
    unseen = in_both(unseen, line_ranges([(1, max(len(lines), 1))]))
    listed = ", ".join(
        str(each.first) if each.first == each.last else f"{each.first}-{each.last}"
        for each in unseen[:_MAX_LISTED]
    )
    if len(unseen) > _MAX_LISTED:
        listed += " and more"
    noun, them = ("line", "it") if listed.isdecimal() else ("lines", "them")
    problem = f"You have not seen {noun} {listed} of {name}, and {write} would replace {them}."
    for each in unseen:
        for number, line in enumerate(lines[each.first - 1 : each.last], each.first):
            if len(line) > LINE_LIMIT:
                return ToolError(
                    f"{problem} Line {number} is too long for read to show whole, so use {edit}. "
                    "If all of the file is meant to go, remove it first."
                )
    advice = f"Read {them} first (offset={unseen[0].first}), or use {edit} to change a part."
    return ToolError(f"{problem} {advice}")


def unseen_after(
    name: str, before: bytes, after: bytes, unseen: Lines, *, is_shown: bool = True
) -> Lines:
    """Return where a file's unseen lines are after a change.

    The change spans from the first line that differs to the last. That span is unseen if any line
    that it replaces was, or if the model is not shown the change.
    """
    if before and unseen == every_line():
        return unseen  # A file that was never read stays so.
    old, new = _split(name, before), _split(name, after)
    head, tail = shared_ends(old, new)
    old_end, new_end = len(old) - tail, len(new) - tail
    pairs = [(each.first, min(each.last, head)) for each in unseen]
    if not is_shown or in_both(unseen, line_ranges([(head + 1, old_end)])):
        pairs.append((head + 1, new_end))
    shift = new_end - old_end
    for each in in_both(unseen, line_ranges([(old_end + 1, len(old))])):
        pairs.append((each.first + shift, each.last + shift))
    return line_ranges(pairs)


def _split(name: str, data: bytes) -> list[str]:
    """Split a file into the lines that `read` numbers."""
    view = open_document(name, data).view
    return view.removesuffix("\n").split("\n") if view else []
