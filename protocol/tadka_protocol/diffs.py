"""Reading the `diff` of a question or of a call's result.

A call that writes one file has a plain unified diff. One that moves or deletes a file, or changes
several, has a part for each file, which begins with a `diff --git` line.
"""

import re
from typing import NamedTuple

TITLE = "diff --git "


class FileDiff(NamedTuple):
    old_name: str | None
    """The name from the session's folder, or the whole path. It is `None` for a new file."""
    new_name: str | None
    """It is `None` for a file that is deleted."""
    hunks: str

    @property
    def heading(self) -> str:
        if self.old_name is None:
            return f"{self.new_name} (new)"
        if self.new_name is None:
            return f"{self.old_name} (deleted)"
        is_moved = self.old_name != self.new_name
        return f"{self.old_name} → {self.new_name}" if is_moved else self.new_name


def file_diffs(diff: str) -> list[FileDiff]:
    """Split a diff into its files. Text with no header is left out."""
    parts = re.split(rf"(?m)^{TITLE}.*\n", diff)
    headers = (re.search(r"(?ms)^--- ([^\n]*)\n\+\+\+ ([^\n]*)\n(.*)", part) for part in parts)
    return [FileDiff(_name(h[1]), _name(h[2]), h[3]) for h in headers if h]


def line_counts(diff: str) -> tuple[int, int]:
    """Return how many lines a diff adds, and how many it removes."""
    signs = [line[:1] for file in file_diffs(diff) for line in file.hunks.split("\n")]
    return signs.count("+"), signs.count("-")


def _name(text: str) -> str | None:
    return None if text == "/dev/null" else re.sub(r"^[ab]/", "", text)
