"""What the user and the model are told about a review."""

from collections.abc import Mapping, Sequence

from tadka.tools.results import counted
from tadka_protocol.review import FileHunks
from tadka_protocol.text import name_some, printable

NOTHING_WAITS = "No changes wait for review."
_MAX_LEFT_ALONE = 20
_MAX_TOLD, _MAX_NAMED = 6_000, 50
"""How many characters of reverted diffs the model is shown, and how many files are named to it."""


def waiting(files: Sequence[FileHunks]) -> str:
    if not files:
        return NOTHING_WAITS
    hunks = counted(sum(len(file.hunks) for file in files), "hunk")
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    return f"{hunks} to review in {counted(len(files), 'file')}, +{added:,} -{removed:,}."


def settled(verb: str, hunks: int, names: Sequence[str]) -> str:
    return f"{verb} {counted(hunks, 'hunk')} in {name_some(names)}."


def undone(what: str, names: Sequence[str]) -> str:
    return f"Took back {what} in {name_some(names)}."


def outcome(done: str | None, reasons: Mapping[str, str]) -> str:
    """Sum up a step: what was done, and then each file in which something was left alone."""
    lines = [f"Left alone: {printable(name)} ({why})" for name, why in sorted(reasons.items())]
    if len(lines) > _MAX_LEFT_ALONE:
        lines[_MAX_LEFT_ALONE:] = [f"and {len(lines) - _MAX_LEFT_ALONE:,} more"]
    return "\n".join([done, *lines] if done else lines) or NOTHING_WAITS


def revert_notice(files: Sequence[FileHunks]) -> str:
    """Tell the model which of its changes the user has reverted."""
    parts = [
        f"The user reverted changes of yours in {name_some([f.path for f in files], _MAX_NAMED)}. "
        "Don't make them again unless asked, and read a file again before you edit it."
    ]
    room = _MAX_TOLD
    for file in files:
        for hunk in file.hunks:
            shown = "The file is gone again." if file.status == "new" else hunk.note or hunk.diff
            part = f"Reverted in {printable(file.path)}:\n{shown}".rstrip("\n")
            if (room := room - len(part)) >= 0:
                parts.append(part)
    return "\n\n".join(parts)


def undo_notice(names: Sequence[str]) -> str:
    return f"The user took back a revert. Your changes are back in {name_some(names, _MAX_NAMED)}."
