"""Reading the instructions that a user keeps in a folder: `AGENTS.md`, or else `CLAUDE.md`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tadka.context.sections import Section
from tadka.kernel.errors import ConfigError
from tadka.workspace.user_files import project_roots, read_text
from tadka.workspace.worktrees.record import checkout_pair_at, moved

NAMES = ("AGENTS.md", "CLAUDE.md")
MAX_SHOWN = 32_000
"""The most characters of one file that the model is shown."""


class Instructions:
    def __init__(self, cwd: Path, home: Path | None, warnings: list[str]) -> None:
        self._roots = project_roots(cwd)
        self._pair = checkout_pair_at(cwd)
        self._home, self._warnings = home, warnings

    def for_system_prompt(self) -> list[Section]:
        """Return the instructions in Tadka's home, then the project's from its root down."""
        folders = dict.fromkeys(filter(None, [self._home, *self._roots]))
        return [section for folder in folders for section in self._read_folder(folder)]

    def for_paths(self, paths: Iterable[Path]) -> list[Section]:
        """Return the instructions in the project's other folders, from its root to each path."""
        root = self._roots[0]
        below = (path.relative_to(root).parts for path in paths if path.is_relative_to(root))
        ancestors = dict.fromkeys(parts[: n + 1] for parts in below for n in range(len(parts)))
        folders = [root.joinpath(*parts) for parts in ancestors]
        folders = [folder for folder in folders if folder not in self._roots]
        return [section for folder in folders for section in self._read_folder(folder)]

    def _read_folder(self, folder: Path) -> Iterator[Section]:
        root, path = self._roots[0], _file_in(folder)
        if path is None and (pair := self._pair):  # The user's own may not be committed.
            root, path = pair.checkout, _file_in(moved(folder, pair.worktree, pair.checkout))
        if path is None:
            return
        # A symlink in a cloned repository must not send the model one of the user's other files.
        target = path.resolve()
        is_project_markdown = target.is_relative_to(root) and target.suffix == ".md"
        try:
            if not is_project_markdown and folder != self._home:
                raise ConfigError(f"{path} links to {target}. Link to Markdown in the project.")
            text = read_text(path).strip()
        except ConfigError as error:
            self._warnings.append(f"These instructions are left out: {error}")
            return
        if len(text) > MAX_SHOWN:
            self._warnings.append(f"The model gets the first {MAX_SHOWN:,} characters of {path}.")
            text = f"{text[:MAX_SHOWN]}\n[The file goes on. Read the rest if you need it.]"
        scope = "everywhere" if folder == self._home else "in that folder"
        if text:
            name = str(folder / path.name)
            yield Section(f"The user's instructions in {name!r}, to follow {scope}", text)


def _file_in(folder: Path) -> Path | None:
    return next((folder / name for name in NAMES if os.path.isfile(f"{folder}/{name}")), None)
