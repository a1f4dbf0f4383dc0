"""Merges a branch into a worktree with conflict markers, and tells whether they are gone.

The index can't tell, since the agent may stage or commit a file that still has them. Nor is every
line that looks like a marker one. So the merge notes how many such lines each file has of its own.
"""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tadka.workspace.git import plain
from tadka.workspace.git.checkout import GitError
from tadka.workspace.git.entries import content_of
from tadka.workspace.merging.last_step import Stamps, stamp
from tadka.workspace.merging.repository import Repository

_NOTE = "TADKA_MARKERS"
_MARKER = re.compile(rb"^(?:<{7,} .*|={7}|>{7,} .*?)\r?$", re.MULTILINE)


@dataclass(frozen=True)
class _Note:
    commit: str = ""
    """The commit that was merged in. Each conflict's last marker names it."""
    own_lines: dict[str, int] = field(default_factory=dict)
    """For each file in conflict, how many of its lines only look like markers."""
    unmarked: Stamps = field(default_factory=dict)
    """The files in conflict that got no markers, such as binary ones."""


def merge_with_markers(git: Repository, commit: str, message: str) -> list[str]:
    """Begin to merge a commit into a checkout that is clean. Return the paths in conflict."""
    settings = ("-c", "merge.conflictStyle=merge", "-c", "rerere.enabled=false")
    options = ("--no-ff", "--no-commit", "--no-squash", "--no-autostash", "--no-verify-signatures")
    done = git.run(*settings, "merge", *options, "-m", message, commit, accept=(0, 1))
    if not git.commit_at("MERGE_HEAD"):
        raise GitError(" ".join(done.stderr.decode(errors="replace").split())[:500])
    own_lines = {}
    for path in (unmerged := _unmerged(git)):
        lines = _marker_lines(git.folder / path)
        conflicts = sum(line.startswith(b">") and commit.encode() in line for line in lines)
        own_lines[path] = max(len(lines) - 3 * conflicts, 0)
    unmarked = [path for path in unmerged if not _marker_lines(git.folder / path)]
    note = _Note(commit, own_lines, {path: stamp(git.folder / path) for path in unmarked})
    plain.write(git.own / _NOTE, json.dumps(asdict(note)).encode())
    return unmerged


def remaining(git: Repository) -> list[str]:
    """Return the files that still have markers, from that merge or from one that git is in."""
    note, marked = _read_note(git), []
    for path in sorted({*note.own_lines, *_unmerged(git)}):
        lines = _marker_lines(git.folder / path)
        if path not in note.own_lines:
            is_marked = any(line.startswith(b"<") for line in lines)
        else:
            has_label = any(note.commit.encode() in line for line in lines)
            is_marked = has_label or len(lines) > note.own_lines[path]
        if is_marked:
            marked.append(path)
    return marked


def untouched(git: Repository) -> list[str]:
    """Return the files whose conflict had no markers, and which are as that merge left them."""
    stamps = _read_note(git).unmarked.items()
    return [path for path, known in stamps if stamp(git.folder / path) == known]


def forget(git: Repository) -> None:
    (git.own / _NOTE).unlink(missing_ok=True)


def _read_note(git: Repository) -> _Note:
    return _Note(**json.loads(plain.read(git.own / _NOTE) or "{}"))


def _unmerged(git: Repository) -> list[str]:
    return sorted({line.partition("\t")[2] for line in git.fields("ls-files", "-z", "--unmerged")})


def _marker_lines(file: Path) -> list[bytes]:
    return _MARKER.findall(content_of(file) or b"")
