"""Waiting for the attempts' runs, and cancelling them."""

import asyncio
from contextlib import suppress

from tadka.kernel.errors import NotFound
from tadka.kernel.session import Env
from tadka.server.attempts.report import report_on
from tadka.server.sessions.hub import Hub
from tadka_protocol.events import Attempts
from tadka_protocol.methods import AttemptsReport


async def wait_for_attempts(hub: Hub, attempts: Attempts) -> AttemptsReport:
    """Return the report once no attempt has an open run."""
    while not (report := await report_on(hub, attempts)).is_over:
        for row in report.attempts:
            with suppress(NotFound):
                async with hub.use(row.session_id) as live:
                    await live.log.until(lambda: live.session.status == "idle")
    return report


async def cancel_attempts(hub: Hub, attempts: Attempts, env: Env) -> AttemptsReport:
    """Cancel every attempt's run at once. Their work is kept."""

    async def cancel(session_id: str) -> None:
        with suppress(NotFound):
            async with hub.use(session_id) as live:
                await live.session.cancel(env=env)

    await asyncio.gather(*map(cancel, attempts.session_ids))
    return await report_on(hub, attempts)
