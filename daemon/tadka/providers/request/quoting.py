"""Tells markup that a reply uses from markup that it only shows to the reader."""

import re

_FENCE = re.compile(r"^[ \t]*(`{3,}(?=[^`\n]*$)|~{3,})", re.MULTILINE)


def ends_in_quotation(text: str) -> bool:
    """Return whether Markdown `text` ends inside a code fence, a code span or a block quote."""
    fence = ""
    for mark in _FENCE.findall(text):
        if not fence:
            fence = mark
        elif mark.startswith(fence):
            fence = ""
    line = text.rpartition("\n")[2]
    return bool(fence) or len(re.findall("`+", line)) % 2 == 1 or line.lstrip().startswith(">")
