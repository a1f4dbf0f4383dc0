"""Describing an open session, as `session/get` does."""

from typing import Any

from tadka.kernel.errors import ConfigError, ReadOnly
from tadka.server.sessions.live import LiveSession
from tadka_protocol.events import JobStarted
from tadka_protocol.methods import SessionDetails


def details_of(live: LiveSession) -> SessionDetails:
    state, config, read_only = live.state, live.state.config, None
    offered: dict[str, Any] = {}
    try:
        live.check_runnable()
        offered["mcp_servers"] = [*live.agent.mcp_servers]
        agent = live.agent.definition()
        offered["tools"] = agent.tool_names
        offered["subagents"] = [each.name for each in agent.subagents]
    except (ReadOnly, ConfigError) as error:
        read_only = str(error)
    run = None if live.session.unstored_ending else state.run
    return SessionDetails(
        **dict(live.info()),
        **offered,
        agent=config.agent or "",
        provider=config.provider or "",
        mode=config.mode or "default",
        effort=config.effort,
        allow=config.allow or [],
        deny=config.deny or [],
        add_dirs=config.add_dirs or [],
        autonomous=bool(config.autonomous),
        until=config.until or None,
        plan=state.pins.get("plan"),
        run_id=run.id if run else None,
        questions=list(state.questions.values()) if run else [],
        queue=list(state.queue.values()),
        usage=state.usage,
        tasks=list(state.tasks.values()),
        jobs=[job for job in state.jobs.values() if isinstance(job, JobStarted)],
        read_only=read_only,
    )
