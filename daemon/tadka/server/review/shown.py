"""Describes waiting files and hunks as clients show them: places, counts, diffs and notes."""

import stat
from collections.abc import Iterable

from tadka.server.review import rows
from tadka.server.review.rows import Rows
from tadka.server.review.tracking import Hunk
from tadka.server.review.waiting import WaitingFile
from tadka.tools.diff import cut_diff, diff_of_lines, hunk_of_lines
from tadka_protocol import review as wire
from tadka_protocol.text import printable

MAX_HUNK, MAX_DIFFS = 500_000, 10_000_000
"""The most characters of one hunk's diff, and of all the diffs in one list."""
_MIN_HUNK, _CONTEXT = 500, 3


def shown_files(chosen: Iterable[tuple[WaitingFile, list[Hunk]]]) -> list[wire.FileHunks]:
    """Describe files and their hunks. Once `MAX_DIFFS` is used up, diffs are cut short."""
    found, room = [], MAX_DIFFS
    for file, own in chosen:
        hunks = []
        for hunk in own:
            hunks.append(shown_hunk(file, hunk, max(_MIN_HUNK, min(room, MAX_HUNK))))
            room -= len(hunks[-1].diff)
        entry = wire.FileHunks(
            path=file.name,
            uri=file.path.as_uri(),
            status="new" if file.is_new else "deleted" if file.is_deleted else "modified",
            added=sum(hunk.added for hunk in hunks),
            removed=sum(hunk.removed for hunk in hunks),
            hunks=hunks,
            is_binary=rows.is_binary(file.tracked.rows, *(hunk.old for hunk in file.hunks)) or None,
            inferred=any(hunk.inferred for hunk in file.hunks) or None,
        )
        if file.source:
            entry.status, entry.moved_from = "moved", file.source.name
        found.append(entry)
    return found


def shown_hunk(file: WaitingFile, hunk: Hunk, limit: int) -> wire.Hunk:
    """Describe a hunk, with at most `limit` characters of its diff."""
    every, present = file.tracked.rows, file.tracked.present(hunk)
    old = file.source.hunks[0].old if file.source else hunk.old
    first = rows.first_line_at(every)
    start, end = max(first, hunk.start), max(first, hunk.end)
    lines = len(rows.lines_in(present))
    present = hunk.new if hunk in file.on_disk_only else present
    removed, added = rows.lines_in(old), rows.lines_in(present)
    is_whole = hunk.start <= first and hunk.end >= len(every) - 1
    if rows.is_binary(old, present) or removed == added:
        diff = ""
    elif file.source or is_whole:
        diff = diff_of_lines(removed, added)
    else:
        above, below = every[max(first, start - _CONTEXT) : start], every[end : end + _CONTEXT]
        diff = hunk_of_lines(start - first, above, removed, added, rows.lines_in(below))
    return wire.Hunk(
        hunk_id=hunk.id,
        diff=cut_diff(diff.replace("\r\n", "\n"), limit),
        start=start - first + 1,
        lines=lines,
        added=diff.count("\n+"),
        removed=diff.count("\n-"),
        note=_note(old, present, file.source.name if file.source else None),
        conflict=file.conflict(hunk),
    )


def _note(old: Rows, new: Rows, moved_from: str | None) -> str | None:
    """Say what a diff of these rows can't show."""
    notes = [f"Moved from {printable(moved_from)}."] if moved_from else []
    old_mode, new_mode = rows.mode_in(old), rows.mode_in(new)
    how = "changed" if bool(old_mode) == bool(new_mode) else "is new" if new_mode else "is deleted"
    if old_mode and new_mode and stat.S_IFMT(old_mode) != stat.S_IFMT(new_mode):
        notes.append("It became a link." if stat.S_ISLNK(new_mode) else "It is no longer a link.")
    elif old_mode and new_mode and old_mode != new_mode:
        notes.append(f"The mode {stat.S_IMODE(old_mode):o} is now {stat.S_IMODE(new_mode):o}.")
    elif old == new:
        pass
    elif rows.has_mark(old, rows.UNKNOWN) or rows.has_mark(new, rows.UNKNOWN):
        notes.append(f"The file {how}, and can't be shown.")
    elif rows.is_binary(old, new):
        kind = "link" if stat.S_ISLNK(old_mode or new_mode) else "binary file"
        notes.append(f"The {kind} {how}.")
    elif how != "changed":
        notes += [] if rows.lines_in(old or new) else [f"The empty file {how}."]
    elif (has_bom := rows.has_mark(new, rows.BOM)) != rows.has_mark(old, rows.BOM):
        notes.append(f"A byte order mark was {'added' if has_bom else 'removed'}.")
    elif rows.bare(old) == rows.bare(new):
        notes.append("Only line endings or trailing spaces changed.")
    return " ".join(notes) or None
