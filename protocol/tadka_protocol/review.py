"""A review as clients draw it: the files and hunks that wait, and the user's comments."""

from typing import Annotated, Literal

from pydantic import Field

from tadka_protocol.events import Comment
from tadka_protocol.model import Maybe, Model, Open


class Hunk(Model):
    """One change, to keep or revert. Its id lasts until the session changes those lines again."""

    hunk_id: str
    diff: str
    """The change as a unified diff, from its `@@` line on, with LF and three lines of context. It
    is empty if the change has no lines to show."""
    start: int
    """The number of its first line in the file as it is now, from 1. Lines that were only removed
    stood above this line, which may be one past the last."""
    lines: int
    """How many lines it covers in the file as it is now."""
    added: int
    removed: int
    note: Maybe[str] = None
    """What the diff can't show, such as a move, a new mode or a binary file, in a sentence."""
    conflict: Maybe[str] = None
    """Why it can't be reverted, such as `someone has changed these lines since`. It can be kept."""


class FileHunks(Model):
    """A file with changes that the user has neither kept nor reverted."""

    path: str
    """The path, named as in a `changed` event."""
    uri: str
    """The file's `file:` URI."""
    status: Annotated[Literal["new", "modified", "deleted", "moved"], Open()]
    moved_from: Maybe[str] = None
    added: int
    removed: int
    hunks: list[Hunk]
    """At least one, from the top down. A new, deleted or moved file has exactly one."""
    is_binary: Maybe[bool] = None
    """True if it can't be shown as text."""
    inferred: Maybe[bool] = None
    """True if some of it changed while a command ran, so that anyone may have changed it."""


class Changes(Model):
    """What waits for review in a session."""

    files: list[FileHunks]
    """Sorted by path."""
    comments: list[Comment] = Field(default_factory=list)
    """The comments that are not sent yet, each at the place where its lines are now."""
    summary: str
    """How much waits, as one short line of plain text."""
    can_undo: bool = False
    """Whether `session/undoReview` has a keep or a revert to take back."""


class Comparison(Model):
    """The two sides of a file's review, for an editor's own diff. Both have LF and no BOM."""

    before: Maybe[str] = None
    """The file as it would be with every waiting hunk reverted. It is left out for a new file."""
    after: Maybe[str] = None
    """The file as it is now. It is left out if the file is deleted."""


class ReviewResult(Model):
    """What a keep, a revert or an undo did."""

    conflicts: list[str] = Field(default_factory=list)
    """The paths in which something that was asked for is left alone."""
    reasons: dict[str, str] = Field(default_factory=dict)
    """Why, for each path in `conflicts`."""
    summary: str
    """All of this in plain text, for a client to show."""
