"""Prepares untrusted text for display on a terminal."""

import re
from collections.abc import Iterable

# Control characters but newline and tab, the marks that reorder what is shown, and surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Escape the characters that could control a terminal or reorder what it shows."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int) -> str:
    """Collapse all whitespace, and cut the text to `width` characters with an ellipsis."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def printable(path: str) -> str:
    """Return a path in a form that stays one line of text."""
    return path if path.isprintable() else ascii(path)


def name_some(paths: Iterable[str], most: int = 3) -> str:
    """Name the first few of some paths, and count the rest."""
    names = [*paths]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(printable, names[:most])) + more
