"""What to do with a session's changes: rewind, review, commit, merge or discard them."""

from pydantic import Field

from tadka_protocol.events import ChangedFile
from tadka_protocol.model import Maybe, Model
from tadka_protocol.params.sessions import SessionRef

MAX_COMMENT = 20_000


class RewindParams(SessionRef):
    """How far to rewind a session, and what to take back."""

    at: int = Field(ge=0)
    """The last `seq` to keep. 0 is the start."""
    files: bool = True
    conversation: bool = True
    dry_run: bool = False
    """Whether only to report what would be done."""
    plan: Maybe[str] = None
    """The `plan` of the dry run that the user agreed to. If more has happened since, nothing is
    done."""
    keep: list[str] = Field(default_factory=list)
    """Files or folders to leave alone. One that names no changed file is an error."""


class RewindResult(Model):
    """What a rewind did to files, or what it would do in a dry run."""

    restored: list[str] = Field(default_factory=list)
    """The paths that are put back as they were."""
    removed: list[str] = Field(default_factory=list)
    """The paths in `restored` that are removed, because they were not there before."""
    inferred: list[str] = Field(default_factory=list)
    """The paths in `restored` that changed while a command ran."""
    conflicts: list[str] = Field(default_factory=list)
    """The paths that the session changed, and that are left alone."""
    reasons: dict[str, str] = Field(default_factory=dict)
    """Why each path in `conflicts` is left alone."""
    notes: list[str] = Field(default_factory=list)
    """Anything else that the rewind can't undo."""
    show_first: bool = False
    """True if the user should see the list first, as it may hold something unexpected."""
    plan: str = ""
    """The id of this list of changes, to send back as `plan` after a dry run."""
    git: Maybe[list[str]] = None
    """A line for each branch, tag or stash that is put back. Those left alone are in `notes`."""


class ChangesParams(SessionRef):
    """The session whose changes to list."""

    paths: Maybe[list[str]] = None
    """The only files to list, and to give comments for: absolute, or from the session's folder.
    One with nothing to review is left out."""


class CompareParams(SessionRef):
    """The file to compare."""

    path: str


class ReviewParams(SessionRef):
    """What to keep or revert. With neither `paths` nor `hunks`, it is everything that waits. A path
    or an id that names nothing is an error, and nothing is done."""

    paths: Maybe[list[str]] = None
    """Files, folders or patterns: absolute, or from the session's folder."""
    hunks: Maybe[list[str]] = None
    """The ids of hunks."""


class CommentParams(SessionRef):
    """A comment, and what it is on: lines of a file, a hunk, or the place of an earlier comment."""

    text: str = Field(max_length=MAX_COMMENT)
    """The comment. An empty text deletes the comment `commentId`."""
    path: Maybe[str] = None
    start_line: Maybe[int] = Field(default=None, ge=1)
    end_line: Maybe[int] = Field(default=None, ge=1)
    hunk_id: Maybe[str] = None
    comment_id: Maybe[str] = None
    """The comment to reword or delete."""


class CommentRef(Model):
    """The id of a comment."""

    comment_id: str


class CommitParams(SessionRef):
    """The session whose changes to commit."""

    message: Maybe[str] = Field(default=None, max_length=100_000)
    """The commit's message. By default, the session's title."""
    no_verify: bool = False
    """Whether to skip the repository's git hooks."""


class CommitResult(Model):
    """The commit that was made."""

    commit: str
    summary: str
    """What was done, as plain text for a client to show."""
    files: list[ChangedFile] = Field(default_factory=list)
    """The files that the commit changes, by their paths from the top of the repository."""


class MergeParams(SessionRef):
    """The session whose work to bring back."""

    name: Maybe[str] = Field(default=None, max_length=300)
    """Merge the branch `tadka/NAME` into the session's own branch instead."""
    dry_run: bool = False
    """Whether only to report what would be done."""
    message: Maybe[str] = Field(default=None, max_length=100_000)
    """The message for the work that is not committed yet. By default, the session's title."""
    plan: Maybe[str] = None
    """The `plan` of the dry run that the user agreed to. If the work has changed since, nothing is
    done."""
    no_verify: bool = False
    """Whether to skip the repository's git hooks."""


class MergeResult(Model):
    """What a merge did, or what it would do in a dry run."""

    branch: str
    """The branch that the work goes to."""
    summary: str
    """All of this as plain text, for a client to show."""
    files: list[ChangedFile] = Field(default_factory=list)
    """The files that the work changes, by their paths from the top of the repository."""
    conflicts: list[str] = Field(default_factory=list)
    """The paths that are in the way. If there are any, the user's checkout is untouched."""
    reasons: dict[str, str] = Field(default_factory=dict)
    """Why each path in `conflicts` is in the way."""
    commit: Maybe[str] = None
    """The commit that the branch is now at, if it moved."""
    plan: str = ""
    """The id of this work, to send back as `plan` after a dry run. It is empty if there is
    nothing to merge."""


class DiscardParams(SessionRef):
    """The session whose work to drop."""

    dry_run: bool = False
    """Whether only to report what would be lost."""
    plan: Maybe[str] = None
    """The `plan` of the dry run that the user agreed to. If the work has changed since, nothing is
    done."""
    remove: bool = False
    """Whether then to remove the worktree and its branch. The session makes them again if it goes
    on."""


class DiscardResult(Model):
    """What was dropped, or what would be in a dry run."""

    summary: str
    """All of this as plain text, for a client to show."""
    files: list[ChangedFile] = Field(default_factory=list)
    plan: str = ""
    """The id of this work, to send back as `plan` after a dry run. It is empty if there is
    nothing to drop."""
