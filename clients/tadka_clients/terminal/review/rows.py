"""What the review shows: a hunk with its heading and comments, the files, and the help."""

from collections.abc import Iterator

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.output import plural
from tadka_clients.terminal.code import counts, diff_lines
from tadka_clients.terminal.lines import Line, paragraph, safe
from tadka_clients.terminal.picker import Item
from tadka_clients.terminal.review.hunks import Stop
from tadka_clients.terminal.styles import ACCENT, BOLD, DIM, NOTICE
from tadka_protocol.text import printable

_HELP = {
    "y": "Keep this hunk",
    "n": "Revert this hunk: take it out of the file",
    "a, d": "Keep, or revert, this hunk and the later ones of its file",
    "A": "Keep all that is left",
    "u": "Undo the last keep or revert",
    "j, k": "Skip to the next hunk; go to the previous one. So do → and ←",
    "], [": "The next file; the previous one",
    "g": "Go to a file by its name",
    "c": "Comment on this hunk, or reword your comment",
    "e": "Open the file at this line in $EDITOR",
    "↑ ↓": "Scroll a long hunk. So do Space, PgUp and PgDn",
    "q": "Leave. What you skipped stays in its file, and waits",
}
_HELP_END = "Keys act at once, and u takes a step back. Pasted text does nothing."
_INFERRED = "This file changed while a command ran, so someone else may have changed it."


def comments_on(stop: Stop, comments: list[Json]) -> list[Json]:
    """Return the comments on a hunk, and those that were made on its lines in an editor."""
    first, end = stop.hunk["start"], stop.hunk["start"] + stop.hunk["lines"]
    return [
        each
        for each in comments
        if each.get("hunkId") == stop.id
        or (each["path"] == stop.path and each["startLine"] < end and each["endLine"] >= first)
    ]


def hunk_lines(stop: Stop, comments: list[Json], room: int) -> Iterator[Line]:
    """Yield a hunk under its file's name. What there is to say of it comes before its diff."""
    file, hunk = stop
    status = "" if file["status"] == "modified" else f" ({file['status']})"
    yield from paragraph(printable(stop.path) + status, room, BOLD)
    if conflict := hunk.get("conflict"):
        yield from paragraph(f"It can't be reverted: {conflict.rstrip('.')}.", room, NOTICE)
    if note := hunk.get("note"):
        yield from paragraph(note, room)
    if file.get("inferred"):
        yield from paragraph(_INFERRED, room, DIM)
    for comment in comments:
        bar = [(ACCENT, "┃ ")]
        yield from paragraph(comment["text"], room, "", bar, bar)
    if hunk["diff"]:
        yield from diff_lines(hunk["diff"], room)


def file_items(stops: list[Stop]) -> list[Item]:
    """Return the files to choose from."""
    items = []
    for path, file in {stop.path: stop.file for stop in stops}.items():
        about = f"{file['status']}, {plural(len(file['hunks']), 'hunk')}  "
        changed = counts(file["added"], file["removed"])
        items.append(Item(path, safe(printable(path)), [(DIM, about), *changed]))
    return items


def help_lines(room: int) -> Iterator[Line]:
    for keys, about in _HELP.items():
        yield from paragraph(about, room, "", [(f"{BOLD} {ACCENT}", f"  {keys:6}")])
    yield []
    yield from paragraph(_HELP_END, room, DIM, [("", "  ")])
