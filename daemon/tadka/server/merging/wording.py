"""Lists commits and files for the user. Paths are from the top of the repository."""

from collections.abc import Mapping
from pathlib import Path

from tadka.policy.folders import PROTECTED_NAMES
from tadka.server.changes.names import name_of
from tadka_protocol.events import ChangedFile
from tadka_protocol.text import harmless, one_line, printable

_MAX_FILES, _MAX_COMMITS = 100, 20


def on_wire(path: str) -> str:
    """Name a path as the log does, so that JSON can hold it."""
    return name_of(Path("/", path), Path("/"), Path("/"))


def files_on_wire(files: list[ChangedFile]) -> list[ChangedFile]:
    return [file.model_copy(update={"path": on_wire(file.path)}) for file in files]


def summary(*lines: str) -> str:
    return harmless("\n".join(lines))


def commit_lines(commits: list[str]) -> list[str]:
    return _first([f"Commit: {one_line(each, 100)}" for each in commits], _MAX_COMMITS)


def file_lines(files: list[ChangedFile]) -> list[str]:
    """List files with their counts. Protected ones come first, and are never cut off."""
    protected = [f"{_file_line(file)} !" for file in files if _is_protected(file.path)]
    others = [_file_line(file) for file in files if not _is_protected(file.path)]
    warning = "! is protected: your editor, git or Tadka may run what it says. Read it."
    return [*protected, *_first(others, _MAX_FILES), *([warning] if protected else [])]


def reason_lines(label: str, reasons: Mapping[str, str]) -> list[str]:
    lines = [f"{label}: {printable(path)} ({why})" for path, why in sorted(reasons.items())]
    return _first(lines, _MAX_FILES)


def _file_line(file: ChangedFile) -> str:
    counts = "(binary)" if file.added is None else f"+{file.added} -{file.removed}"
    return f"{file.status.capitalize()}: {printable(file.path)} {counts}"


def _is_protected(path: str) -> bool:
    return any(part in PROTECTED_NAMES for part in path.lower().split("/"))


def _first(lines: list[str], most: int) -> list[str]:
    return [*lines[:most], f"and {len(lines) - most:,} more"] if lines[most:] else lines
