"""Printing for the commands. Control characters in other people's text never reach a terminal."""

import json
import os
import re
import sys
from typing import Any, TextIO

from tadka_protocol.text import harmless

# These are valid in JSON text, but a terminal obeys them, or a reader of lines splits at them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

BOLD, DIM, RED, GREEN, YELLOW = "1", "2", "31", "32", "33"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def styled(text: str, style: str, stream: TextIO) -> str:
    """Make a text harmless, and colour it if the stream is a terminal which wants that."""
    text = harmless(text)
    wants_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{style}m{text}\x1b[0m" if style and wants_colour and stream.isatty() else text


def say(text: str, style: str = "", end: str = "\n") -> None:
    """Print a message for the user to stderr."""
    print(styled(text, style, sys.stderr), end=end, file=sys.stderr, flush=True)


def show(text: str, end: str = "\n") -> None:
    """Print the command's result to stdout. A file or a pipe gets it unchanged."""
    print(harmless(text) if sys.stdout.isatty() else text, end=end, flush=True)


def show_json(value: Any, indent: int | None = None) -> None:
    separators = None if indent else (",", ":")
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=separators)
    print(_UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)
