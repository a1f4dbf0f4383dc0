"""Starting attempts: all of them, or none."""

import asyncio
import os
import secrets
from collections.abc import Awaitable, Iterable
from contextlib import suppress
from pathlib import Path

from tadka.kernel.errors import TadkaError, UsageError
from tadka.kernel.session import Env
from tadka.server.attempts.drop import drop_attempt
from tadka.server.attempts.report import report_on
from tadka.server.rpc.connection import Connection
from tadka.server.sessions.create import create_session
from tadka.server.sessions.hub import Hub
from tadka.tools.check import check_warnings
from tadka_protocol import methods as m
from tadka_protocol.events import Attempts, Config


async def start_attempts(
    hub: Hub, params: m.AttemptsParams, env: Env, client: Connection | None = None
) -> m.AttemptsReport:
    """Make a session in a worktree for each attempt, and only then prompt them."""
    if not (params.until and params.text.strip()):
        raise UsageError("Attempts need a prompt, and a check that tells which of them work.")
    name = params.worktree if isinstance(params.worktree, str) else f"try-{secrets.token_hex(3)}"
    made: dict[int, m.Created] = {}

    async def make(number: int) -> None:
        wanted = params.model_copy(update={"worktree": f"{name}-{number}"})
        made[number] = await create_session(hub, wanted, env, client)

    try:
        await _all_to_their_end(map(make, range(1, params.count + 1)))
        ids = [made[number].session_id for number in sorted(made)]
        attempts = Attempts(session_ids=ids, until=params.until, max_cost=params.max_cost)
        for session_id in ids:
            async with hub.use(session_id) as live:
                live.log.configure(Config(attempts=attempts, until=params.until))
        await _all_to_their_end(_prompt(hub, session_id, params, env) for session_id in ids)
    except BaseException:
        await asyncio.shield(asyncio.gather(*(_undo(hub, each, env) for each in made.values())))
        raise
    report = await report_on(hub, attempts)
    notes = [note for each in made.values() for note in each.notes or ()]
    notes += await check_warnings(params.until, live.agent.workspace(env), live.state.config)
    report.notes = [*dict.fromkeys(notes)] or None
    return report


async def _all_to_their_end(steps: Iterable[Awaitable[None]]) -> None:
    """Do some steps at once. If one fails, raise its error only when the others have ended."""
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


async def _prompt(hub: Hub, session_id: str, params: m.AttemptsParams, env: Env) -> None:
    async with hub.use(session_id) as live:
        prompt = m.PromptParams(
            session_id=session_id,
            text=params.text,
            until=params.until,
            unattended=params.unattended,
            max_turns=params.max_turns,
            max_cost=params.max_cost,
            typed=params.typed,
            attachments=[_own_copy(x, params.cwd, live.cwd) for x in params.attachments or ()],
        )
        await live.prompt(prompt, env)


def _own_copy(attachment: m.Attachment, origin: str, cwd: Path) -> m.Attachment:
    """Attach the worktree's copy of a file, or the model would set out to edit the user's."""
    if not isinstance(attachment, m.FileAttachment):
        return attachment
    original = Path(origin, attachment.path)
    if original.is_relative_to(origin) and os.path.exists(
        own := cwd / original.relative_to(origin)
    ):
        return attachment.model_copy(update={"path": str(own)})
    return attachment.model_copy(update={"path": str(original)})


async def _undo(hub: Hub, created: m.Created, env: Env) -> None:
    try:
        await drop_attempt(hub, created.session_id, env)  # A hook may have made files.
    except TadkaError:  # As on a full disk. The first failure is the one to report.
        with suppress(TadkaError):
            await hub.delete(created.session_id, env)
