"""Making a new session, or a fork of one."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

from tadka.agents.agent import Agent
from tadka.agents.presets import DEFAULT
from tadka.agents.registry import Agents
from tadka.kernel.errors import ConfigError, UsageError
from tadka.kernel.session import Env
from tadka.kernel.state.artifact import Dropped
from tadka.kernel.state.state import State, fork
from tadka.server.rpc.connection import Connection
from tadka.server.sessions import configure, worktrees
from tadka.server.sessions.hub import Hub
from tadka.server.sessions.lent_tools import checked_lent_tools, lent_servers
from tadka.server.sessions.live import LiveSession
from tadka.server.sessions.paths import existing_folder
from tadka.settings.files import Settings, load_settings
from tadka.workspace.worktrees.make import new_worktree
from tadka.workspace.worktrees.record import worktree_at
from tadka_protocol.address import records
from tadka_protocol.events import Config, Info
from tadka_protocol.methods import Created, NewParams


async def create_session(
    hub: Hub, params: NewParams, env: Env, client: Connection | None = None
) -> Created:
    """Make a session. All is checked first, so a refused request leaves no session behind."""
    cwd = existing_folder(params.cwd)
    settings = load_settings(hub.home, cwd)
    configure.check_permissions(params)
    configure.check_provider(params, settings)
    client = client if params.attach else None
    if not client and (params.tools or params.mcp_servers):
        raise UsageError("Only an attached client can lend. Leave out `attach`, or what you lend.")
    servers = lent_servers(params.mcp_servers)
    agents = Agents(settings, hub.home)
    agent = await configure.named_agent(agents, params.agent or DEFAULT)
    given = params.model, params.provider
    try:
        if any(given) or not agent.names_model:
            choice = await settings.choose_model(env, given)
        else:
            choice = await agent.choose(env, settings.registry)
    except ConfigError as error:
        if settings.untrusted:
            raise ConfigError(f"{error} {settings.untrusted.warning}") from None
        raise
    config = Config(
        cwd=str(cwd),
        worktree=worktree_at(cwd),
        agent=agent.name,
        provider=choice.provider.name,
        model=choice.model,
        mode=params.mode or settings.mode,
        effort=params.effort or _effort(agent) or _effort(settings),
        allow=params.allow or [],
        deny=params.deny or [],
        add_dirs=configure.added_dirs(params),
        autonomous=params.autonomous or agent.autonomous or None,
        chosen=configure.chosen_keys(params, Config()),
        lent_tools=checked_lent_tools(params.tools, agent) if params.tools else None,
    )
    notes: list[str] = []
    async with AsyncExitStack() as stack:
        if params.worktree not in (None, False):
            wanted = worktrees.wanted(hub, cwd, params.worktree, settings, env)
            made = await stack.enter_async_context(new_worktree(wanted))
            config.cwd, config.worktree, notes = str(made.cwd), made.worktree, made.notes
            settings = load_settings(hub.home, made.cwd)
        live = stack.enter_context(hub.add(State(), recorded=records(env)))
        live.settings.current = settings
        live.log.configure(config)
        if client:
            live.audience.watch(client, 0, params.deltas)
            live.agent.lent_servers[client] = servers
        live.agent.start_servers(env)
        if client and params.tools:
            live.lend(client, params.tools)
    return Created(session_id=live.state.session_id, worktree=config.worktree, notes=notes or None)


def _effort(source: Agent[Any] | Settings) -> str | None:
    return "auto" if source.auto_thinking else source.effort


async def fork_session(hub: Hub, live: LiveSession, at: int | None, env: Env) -> str:
    """Fork a session. The copy is recorded if the original is, and the client wants that."""
    events, config = live.state.history.copy(), live.state.config
    recorded = live.recorded and records(env)

    def forked() -> tuple[State, Dropped | None]:
        state = fork(events, config, at)
        if recorded:
            original = live.state.session_id
            return state, hub.store.add(state.session_id, state.history, {}, shares_with=original)
        return state, state.keep(hub.artifacts(live.state))

    state, dropped = await asyncio.to_thread(forked)
    if dropped:
        live.log.tell(Info(text=f"The fork is not recorded, so it holds less. {dropped.message}"))
    with hub.add(state, recorded=recorded) as new:
        hub.announce(new.info())
    return state.session_id
