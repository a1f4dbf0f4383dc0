"""Compares files with their entries in git. An entry is `MODE ID`, or None for no file."""

import hashlib
import os
import re
from pathlib import Path

from tadka.workspace.git.checkout import Checkout, Git

_LINK_MODE = "120000"
_MAX_SIZE = 10_000_000


def content_of(file: Path) -> bytes | None:
    """Return a link's target or a file's bytes. None if it is large, special or unreadable."""
    try:
        if file.is_symlink():
            return os.fsencode(os.readlink(file))
        return file.read_bytes() if file.is_file() and file.stat().st_size <= _MAX_SIZE else None
    except OSError:
        return None


def holds(file: Path, entry: str | None) -> bool:
    """Return whether a file is as an entry says, or is missing if there is no entry."""
    if entry is None:
        return not os.path.lexists(file)
    mode, _, blob = entry.partition(" ")
    if (data := content_of(file)) is None or file.is_symlink() != (mode == _LINK_MODE):
        return False
    return blob_id(data, len(blob)) == blob


def blob_id(data: bytes, length: int) -> str:
    """Return git's id for some content, in a repository whose ids have this length."""
    digest = hashlib.sha1 if length == 40 else hashlib.sha256
    return digest(b"blob %d\0%b" % (len(data), data)).hexdigest()


def is_stored(git: Git, checkout: Checkout, file: Path) -> bool:
    """Return whether git has a file's content, so that nothing is lost if the file is replaced."""
    if (data := content_of(file)) is None:
        return not os.path.lexists(file)
    blob = git.run(checkout.own, "hash-object", "--stdin", stdin=data)
    return bool(git.types(checkout.own, [blob.decode().strip()]))


def committed(git: Git, checkout: Checkout, commit: str | None, *tops: str) -> dict[str, str]:
    """Return the entry of each file of a commit, or of each under some paths."""
    command = ("--literal-pathspecs", "ls-tree", "-rz", "--full-tree")
    listing = git.run(checkout.own, *command, commit, "--", *tops) if commit else b""
    lines = os.fsdecode(listing).split("\0")[:-1]
    entries = (line.split("\t", 1) for line in lines)
    return {name: entry.replace(" blob ", " ") for entry, name in entries}


def pattern(name: str) -> str:
    """Return the line of an ignore file that matches just this path."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", name).replace("\n", "?")
