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
from tadka_protocol.board import aligned
from tadka_protocol.events import Worktree
from tadka_protocol.methods import CommandResult
from tadka_protocol.text import harmless, one_line

_FREE = "no unmerged work"


@command("/worktrees [clear]")
async def _worktrees(call: Call) -> CommandResult:
    """List the project's worktrees, or remove those that are idle and have no unmerged work."""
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

    def describe(worktree: Worktree) -> dict[str, str]:
        path = Path(worktree.path)
        session_id = worktrees.user_of(path) or ""
        live = call.hub.open.get(session_id)
        stored = call.hub.store.sessions(session_id=session_id) if session_id else []
        title = (live.state.config.title or "") if live else stored[0].title if stored else ""
        if worktrees.busy_in(path):
            state = "it is at work"
        else:
            own = "it is this session's" if is_own(worktree) else _FREE
            state = why_needed(worktree, wanted.env) or own
        cells = worktree.branch, state, session_id or "none", one_line(title, 50)
        return dict(zip(("BRANCH", "STATE", "SESSION", "TITLE"), cells, strict=True))

    def is_own(worktree: Worktree) -> bool:
        return call.live.cwd.is_relative_to(worktree.path)

    lines, rows = [], []
    for worktree in found:
        await asyncio.to_thread(end_if_stale, Path(worktree.path), worktrees.is_in_run)
        may_go = call.arguments and not is_own(worktree)
        if may_go and (await worktrees.release(worktree, wanted.env, from_idle=True)).removed:
            lines.append(f"Removed {worktree.branch}  {worktree.path}")
        else:
            rows.append(await asyncio.to_thread(describe, worktree))
    lines += aligned(rows)
    if rows:
        folders = sorted({str(Path(each.path).parent) for each in found})
        lines.append(f"Their folders are in {' and '.join(folders)}.")
    if any(row["STATE"] == _FREE for row in rows):
        lines.append(f"/worktrees clear removes those with {_FREE}.")
    return CommandResult(
        text=harmless("\n".join(lines)) or "Tadka has no worktree of this project."
    )
