"""A file as a list of rows, so that one comparison finds every kind of change to it.

The rows are the file's mode, its kind, its content and an end mark. A file that is not there has
none. So a new file is one run of added rows, and `chmod` changes one row, as editing a line does.
A row that is not a line is a mark. It begins with a line break, which no line with text does.
"""

import codecs
import io
import stat
from collections.abc import Callable, Iterable, Sequence

from tadka.tools.diff import Span, spans_between
from tadka.tools.text import why_not_text
from tadka.workspace import files
from tadka.workspace.checkpoints.versions import Copy

Rows = Sequence[bytes]

MODE, END, BOM = b"\nmode ", b"\nend", b"\nbom"
FILE, LINK = b"\nfile", b"\nlink"
BINARY, UNKNOWN = b"\nbinary ", b"\nunknown "
"""With a digest, these stand for content that has no lines, or of which there is no copy."""


def rows_of(copy: Copy | None) -> Rows:
    if copy is None:
        return []
    is_link = stat.S_ISLNK(copy.mode)
    if copy.data is None:
        content = [UNKNOWN + copy.digest.encode()]
    elif is_link or why_not_text(copy.data):
        content = [BINARY + copy.digest.encode()]
    else:
        content = [BOM] if copy.data.startswith(codecs.BOM_UTF8) else []
        content += io.BytesIO(copy.data.removeprefix(codecs.BOM_UTF8))
    return [MODE + b"%o" % copy.mode, LINK if is_link else FILE, *content, END]


def copy_from(rows: Rows, content_of: Callable[[str], bytes | None]) -> Copy | None:
    """Put a file together again. If the rows don't make one, raise `ValueError` with why."""
    if not rows:
        return None
    mode, kind, *content, end = rows
    if not mode.startswith(MODE) or kind not in (FILE, LINK) or end != END:
        raise ValueError("someone has deleted or replaced the file since")
    if len(content) == 1 and content[0].startswith(BINARY):
        data = content_of(content[0].removeprefix(BINARY).decode())
    else:
        bom, lines = (codecs.BOM_UTF8, content[1:]) if content[:1] == [BOM] else (b"", content)
        data = bom + b"".join(_each_ended(lines)) if all(map(is_line, lines)) else None
    if data is None:
        raise ValueError("no copy of its earlier content is kept, or it is no longer text")
    return Copy(mode_in(rows), files.version_of(data), data)


def is_line(row: bytes) -> bool:
    return row == b"\n" or not row.startswith(b"\n")


def lines_in(rows: Rows) -> list[bytes]:
    return [row for row in rows if is_line(row)]


def content_in(rows: Rows) -> Rows:
    """Return a whole file's rows without its mode, its kind and its end."""
    return rows[2:-1]


def first_line_at(rows: Rows) -> int:
    """Return the index at which a whole file's lines begin."""
    return 3 if BOM in rows[2:3] else 2


def has_mark(rows: Rows, *marks: bytes) -> bool:
    """Return whether one of these marks is among the rows. They all stand before any line."""
    if not rows or is_line(rows[0]):
        return False
    return any(row.startswith(marks) for row in rows[:3])


def is_binary(*several: Rows) -> bool:
    """Return whether any of these rows stand for content that can't be shown as lines."""
    return any(has_mark(rows, BINARY, UNKNOWN) for rows in several)


def mode_in(rows: Rows) -> int:
    """Return the file's `st_mode` if the rows begin with it, and else 0."""
    return int(rows[0].removeprefix(MODE), 8) if has_mark(rows[:1], MODE) else 0


def text_of(rows: Rows) -> str:
    """Return the lines as text to show, with LF."""
    lines = _each_ended(lines_in(rows))
    return b"".join(lines).decode(errors="replace").replace("\r\n", "\n")


def bare(rows: Iterable[bytes]) -> list[bytes]:
    """Return the rows without their endings and trailing blanks, which editors change unasked."""
    return [row.rstrip() for row in rows]


def is_saved_form(rows: Rows, earlier: Rows) -> bool:
    """Return whether rows are the earlier ones, but for other endings and trimmed blanks."""
    return len(rows) == len(earlier) and all(
        row.rstrip(b"\r\n") in (was.rstrip(b"\r\n"), was.rstrip())
        for row, was in zip(rows, earlier, strict=True)
    )


def differences(old: Rows, new: Rows) -> list[Span]:
    """Return the ranges in which rows differ. A line that got another ending keeps its partner."""
    exact = spans_between(old, new)
    removed = {row.rstrip() for span in exact for row in old[span.old_start : span.old_end]}
    if not any(removed.intersection(bare(new[s.new_start : s.new_end])) for s in exact):
        return exact
    found: list[Span] = []

    def add(span: Span) -> None:
        if found and found[-1].old_end == span.old_start:
            found[-1] = found[-1]._replace(old_end=span.old_end, new_end=span.new_end)
        else:
            found.append(span)

    i = j = 0
    for span in [*spans_between(bare(old), bare(new)), None]:
        size = (span.old_start if span else len(old)) - i
        if old[i : i + size] != new[j : j + size]:
            for n in (n for n in range(size) if old[i + n] != new[j + n]):
                add(Span(i + n, i + n + 1, j + n, j + n + 1))
        if span:
            add(span)
            i, j = span.old_end, span.new_end
    return found


def ending_of(rows: Rows) -> bytes | None:
    """Return the ending that most lines have, or None if no line has one."""
    is_crlf = [row.endswith(b"\r\n") for row in rows if row.endswith(b"\n")]
    if not is_crlf:
        return None
    return b"\r\n" if 2 * sum(is_crlf) > len(is_crlf) else b"\n"


def with_ending(rows: Rows, ending: bytes | None) -> Rows:
    if ending is None:
        return rows
    return [row.rstrip(b"\r\n") + ending if row.endswith(b"\n") else row for row in rows]


def _each_ended(lines: list[bytes]) -> list[bytes]:
    """Give an ending to a line that was once the last, so that it does not join the next."""
    if all(line.endswith(b"\n") for line in lines[:-1]):
        return lines
    ending = ending_of(lines) or b"\n"
    return [line if line.endswith(b"\n") else line + ending for line in lines[:-1]] + lines[-1:]
