"""The facts about one call that a decision rests on. Gathering them looks at the disk."""

import posixpath
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tadka.kernel.seams.tool import Action
from tadka.kernel.seams.workspace import Workspace
from tadka.policy.changes import Changes

if TYPE_CHECKING:
    from tadka.policy.looking import Looking


@dataclass(frozen=True)
class Call:
    name: str
    """The tool's name, in lower case."""
    risk: str
    subject: str = ""
    mentions: tuple[str, ...] = ()
    paths: tuple[Path, ...] = ()
    """The resolved paths that the tool declares."""
    reads: tuple[Path, ...] = ()
    """The paths that it reads, both resolved and as written, since a denied name may be a link."""
    writes: tuple[Path, ...] = ()
    """The paths that a tool writes, or that a command redirects to."""
    changes: Changes = field(default_factory=Changes)
    """What the programs in a command are known to change."""
    possible_changes: Changes = field(default_factory=Changes)
    """What they may change, where that can't be told from the command."""
    writes_whole_files: bool = False
    """Whether it is a patch that does only what calls of `write` could."""
    fits_sandbox: bool = False
    unsandboxed: bool = False
    must_only_look: bool = False
    in_session_tmp: bool = False
    is_check: bool = False
    looking: "Looking | None" = None
    """Which parts of a command only look. `Permissions` adds it, as it knows the folders."""

    @classmethod
    def of(cls, action: Action, workspace: Workspace) -> "Call":
        name, risk, subject = action.spec.name.lower(), action.spec.risk, action.subject or ""
        call = cls(
            name,
            risk,
            subject,
            action.mentions,
            action.paths,
            writes_whole_files=bool(action.edits) and all(each.is_whole for each in action.edits),
            fits_sandbox=action.fits_sandbox,
            unsandboxed=action.unsandboxed,
            must_only_look=action.must_only_look,
            in_session_tmp=action.in_session_tmp,
            is_check=action.is_check,
        )
        if action.paths:
            written = (posixpath.normpath(workspace.cwd / path) for path in action.mentions)
            both = (*action.paths, *map(Path, written))
            return replace(call, reads=both) if risk == "read" else replace(call, writes=both)
        if name == "bash":
            from tadka.policy.command_paths import CommandPaths

            found = CommandPaths(subject, workspace)
            call = replace(call, reads=tuple(found.reads), writes=tuple(found.redirects))
            return replace(call, changes=found.changes, possible_changes=found.possible_changes)
        return call
