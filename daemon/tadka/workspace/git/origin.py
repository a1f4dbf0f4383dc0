"""Reads the record by which a worktree says that Tadka made it, and from where."""

import os
from pathlib import Path

from pydantic import ValidationError

from tadka.workspace.git.checkout import pointed_at
from tadka.workspace.paths import repository
from tadka.workspace.project import project_of, read_pointer
from tadka_protocol.events import Worktree

WORKTREE_RECORD = "tadka-worktree"
"""The record's name in the worktree's own git directory."""


def read_record(top: Path) -> Worktree | None:
    """Return the record of the checkout whose top this is, if it has one."""
    if not os.path.isfile(top / ".git"):
        return None
    try:
        return Worktree.model_validate_json(read_pointer(pointed_at(top) / WORKTREE_RECORD))
    except (OSError, ValidationError):
        return None


def origin_of(top: Path) -> Path | None:
    """Return the user's checkout that a worktree of Tadka's came from. Any other has none."""
    if (record := read_record(top)) is None:
        return None
    found, project = repository(Path(record.origin)), project_of(top)
    return found if found and found != top and project_of(found) == project else project


def checkout_for_drivers(top: Path) -> Path:
    """Return the user's checkout in which the filters and merge drivers of a checkout start."""
    is_being_filled = not (pointed_at(top) / "index").exists()  # It may have no record yet.
    return origin_of(top) or (project_of(top) if is_being_filled else top)
