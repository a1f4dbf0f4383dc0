"""Making the paths in printed text into links (OSC 8), which most terminals open at a click."""

import os
import re
import stat
from urllib.parse import quote, unquote

_WORD = re.compile(r"([\w./@+%-]+)(?:(?::|#L)(\d+))?")
_LOOKS_LIKE_A_PATH = re.compile(r"[./]\w")
_MAX_TEXT = 1_000


def linked(text: str, folder: str) -> str:
    """Return the text with a link around each path of a file in `folder`, with any `:LINE`.

    A link leads only to the file that its own text names, so nobody's text can disguise one.
    """
    if len(text) > _MAX_TEXT or not _LOOKS_LIKE_A_PATH.search(text):
        return text

    def link_word(word: re.Match[str]) -> str:
        name = word[1].rstrip(".")
        if not (_LOOKS_LIKE_A_PATH.search(name) and (uri := _uri(unquote(name), folder))):
            return word[0]
        if word[2]:
            return _link(f"{uri}#{word[2]}", word[0])
        return _link(uri, name) + word[0][len(name) :]

    name = text.strip()
    if " " in name and (uri := _uri(name, folder)):  # A call's heading has such a name whole.
        return text.replace(name, _link(uri, name))
    return _WORD.sub(link_word, text)


def _uri(name: str, folder: str) -> str:
    """Return the URI of a plain file in `folder`, or "". A program has none: a click may run it."""
    path = os.path.normpath(os.path.join(folder, name))
    try:
        mode = os.lstat(path).st_mode if path.startswith(os.path.join(folder, "")) else 0
    except (OSError, ValueError):
        return ""
    if not stat.S_ISREG(mode) or mode & stat.S_IXUSR:
        return ""
    return f"file://{quote(os.uname().nodename)}{quote(os.fsencode(path))}"


def _link(uri: str, text: str) -> str:
    return f"\x1b]8;;{uri}\x1b\\{text}\x1b]8;;\x1b\\"
