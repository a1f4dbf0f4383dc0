"""`/worktrees`: seeing the project's worktrees, and clearing away those that nobody needs."""

import asyncio
from pathlib import Path

from tadka.kernel.errors import ConfigError, UsageError
from tadka.server.slash.call import Call, command
from tadka.workspace.git.working import WorkingGit
from tadka.workspace.paths import repository
from tadka.workspace.worktrees.lease import end_if_stale
from tadka.workspace.worktrees.record import folder_name
from tadka.workspace.worktrees.remove import why_needed, worktrees_of
from tadka_protocol.events import Worktree
from tadka_protocol.methods import CommandResult


@command("/worktrees [clear]")
async def _worktrees(call: Call) -> CommandResult:
    """List the project's worktrees, or remove those with no session and no unmerged work."""
    if call.arguments not in ("", "clear"):
        raise UsageError("/worktrees takes only `clear`. To start one, use /worktree NAME.")
    if (top := repository(call.live.cwd)) is None:
        return CommandResult(text="This folder is in no git repository, so it has no worktrees.")
    worktrees = call.hub.worktrees
    wanted = worktrees.wanted(top, None, call.live.settings.current, call.env)
    try:
        folder = wanted.parent / folder_name(top)
        found = await asyncio.to_thread(worktrees_of, WorkingGit(top, wanted.env), folder)
    except OSError as error:
        raise ConfigError(f"Can't list the worktrees: {error}. Fix that first.") from None

    def describe(worktree: Worktree) -> str:
        if session_id := worktrees.user_of(Path(worktree.path)):
            state = f"The session {session_id} works there."
        elif reason := why_needed(worktree, wanted.env):
            state = f"No session, but {reason}. Start one there to /merge or /discard."
        else:
            state = "No session and no unmerged work. /worktrees clear removes it."
        return f"{worktree.branch}  {worktree.path}\n    {state}"

    lines = []
    for worktree in found:
        await asyncio.to_thread(end_if_stale, Path(worktree.path), worktrees.is_in_run)
        if not call.arguments or not (await worktrees.release(worktree, wanted.env)).removed:
            lines.append(await asyncio.to_thread(describe, worktree))
        else:
            lines.append(f"Removed {worktree.branch}  {worktree.path}")
    return CommandResult(text="\n".join(lines) or "Tadka has no worktree of this project.")
