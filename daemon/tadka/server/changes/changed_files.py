"""Finds the changed files that a user or a client means by some paths."""

import glob
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from tadka.kernel.errors import ToolError, UsageError
from tadka.workspace.paths import resolve

_WORD = re.compile(r'@?"([^"]+)"|(\S+)')
_MENTION = re.compile(r"@(.{1,1000}?)(?:(?::|#L)\d[-:L\d]*)?[.,;:!?)]*")
"""An `@path`, perhaps with line numbers or punctuation after it."""


class ChangedFiles:
    """Files that a session has changed. Its methods block on the disk."""

    def __init__(self, paths: Mapping[str, Path], cwd: Path, home: str | None, miss: str) -> None:
        """Index the files.

        Args:
            paths: Each file, under its name in the log.
            home: What `~` stands for.
            miss: The start of the error for a path that names none, with `{}` for that path.
        """
        self._paths, self._cwd, self._home, self._miss = paths, cwd, home, miss
        self._names_under: defaultdict[Path, list[str]] = defaultdict(list)
        for name, path in paths.items():
            for place in (path, *path.parents):
                self._names_under[place].append(name)

    def named(self, words: Iterable[str]) -> set[str]:
        """Return the names in the log that these paths stand for. Each must stand for some."""
        names: set[str] = set()
        for word in dict.fromkeys(words):
            found = self._matching(word)
            if not found and (mention := _MENTION.fullmatch(word)):
                found = self._matching(word[1:]) or self._matching(mention[1])
            if not found:
                raise self._unknown(word)
            names.update(found)
        return names

    def typed(self, line: str) -> set[str]:
        """Return the names in the log that a typed list of paths stands for.

        The line is split as a shell splits it. Where that names no changed files, it is split as
        `@` mentions are, for `@it's.txt`, and at last taken as one path.
        """
        errors = []
        for words in _ways_to_split(line):
            try:
                return self.named(words)
            except UsageError as error:
                errors.append(error)
        raise errors[0]

    def _matching(self, word: str) -> list[str]:
        """Read a word as a name in the log, or else as a file or folder, or else as a pattern."""
        if word in self._paths:
            return [word]
        if not word:
            return []
        folder, last = os.path.split(word)
        try:
            # A link that was itself changed comes before the file that it leads to.
            itself = resolve(folder, self._cwd, self._home) / last
            if itself in self._names_under:
                return self._names_under[itself]
            target = resolve(word, self._cwd, self._home)
        except ToolError:
            return []
        return self._names_under.get(target) or self._expand(target)

    def _expand(self, path: Path) -> list[str]:
        """Return the names at or under whatever a path with wildcards in it matches."""
        plain = Path(os.path.commonpath([self._cwd, path]))  # The user typed no wildcard in this.
        pattern = os.path.join(glob.escape(str(plain)), path.relative_to(plain))
        places = (place for place in self._names_under if place.match(pattern))
        return [name for place in places for name in self._names_under[place]]

    def _unknown(self, word: str) -> UsageError:
        near = get_close_matches(word[:200], self._paths, 1)
        hint = f"Did you mean {near[0]}?" if near else "/diff shows the files that were changed."
        cause = self._miss.format(repr(word[:200]))
        return UsageError(f"{cause} {hint} Put quotes around a path that has spaces.")


def _ways_to_split(line: str) -> Iterator[list[str]]:
    with suppress(ValueError):  # A quote is not closed.
        yield shlex.split(line)
    yield [quoted or bare for quoted, bare in _WORD.findall(line)]
    yield [line]
