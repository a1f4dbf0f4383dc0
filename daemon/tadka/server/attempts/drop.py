"""Dropping an attempt: its work, its worktree, its branch and its session."""

from tadka.agents.worktree_setup import stop_hooks
from tadka.kernel.session import Env
from tadka.server.merging.discard import discard
from tadka.server.merging.request import GitRequest
from tadka.server.sessions.hub import Hub
from tadka_protocol.methods import Deleted, DiscardParams


async def drop_attempt(hub: Hub, session_id: str, env: Env) -> Deleted:
    """Discard an attempt's work and delete its session, which takes the worktree with it."""
    async with hub.use(session_id) as live:
        await live.session.cancel(env=env)
        await live.session.jobs.stop()
        if worktree := live.state.config.worktree:
            await stop_hooks(worktree)
        await live.checkpoints.finished()
        await discard(GitRequest("attempts", hub, live, env), DiscardParams(session_id=session_id))
    return await hub.delete(session_id, env)
