"""The notice that tells the model the branch and the state of git."""

from pathlib import Path

from tadka.context.sections import Section
from tadka.kernel.seams.workspace import Workspace
from tadka.kernel.state.state import State
from tadka.workspace.aside.watch import is_unguarded
from tadka.workspace.git import status
from tadka.workspace.paths import repository
from tadka.workspace.worktrees.record import worktree_at

_TITLE = "Git, at this prompt"


def worktree_sections(cwd: Path) -> list[Section]:
    """Tell the model that it works in one of Tadka's worktrees, if it does."""
    if (worktree := worktree_at(cwd)) is None:
        return []
    text = (
        f"The working folder is in a git worktree made for this task, on the branch "
        f"{worktree.branch}, from {worktree.base}. Stay on that branch, and never work in the "
        "user's own checkout. The user merges your work. Outside the sandbox, `git stash` shares "
        "one list with the user and other sessions, so commit instead."
    )
    return [Section("Worktree", text)]


async def git_sections(state: State, workspace: Workspace) -> list[Section]:
    """Describe the checkout, unless the model knows its branch. Only then is git run."""
    if (checkout := repository(workspace.cwd)) is None:
        return []
    position = status.position(checkout)
    if Section(_TITLE, position).begins_the_latest(state):
        return []
    if is_unguarded(checkout / ".git"):  # A job could add a filter between our look and git's.
        return [Section(_TITLE, position)]
    changes = await status.changes(checkout, workspace.env)
    return [Section(_TITLE, f"{position}\n{changes}".strip())]
