"""How attempts stand, and which is the best. All of it is read from their sessions' logs."""

import math
from contextlib import suppress

from tadka.kernel.errors import NotFound
from tadka.kernel.state.state import State
from tadka.server.attempts.wording import summary
from tadka.server.sessions.hub import Hub
from tadka.server.sessions.live import LiveSession
from tadka_protocol import events as e
from tadka_protocol.methods import Attempt, AttemptsReport


def attempts_of(state: State) -> e.Attempts:
    """Return the attempts that a session is one of, or that it started last."""
    if state.config.attempts is None:
        raise NotFound("This session has no attempts. To start three: /attempts 3 PROMPT")
    return state.config.attempts


async def report_on(hub: Hub, attempts: e.Attempts) -> AttemptsReport:
    """Describe each attempt whose session is still there, and choose the best."""
    rows = []
    for number, session_id in enumerate(attempts.session_ids, 1):
        with suppress(NotFound):
            async with hub.use(session_id) as live:
                rows.append(await _row(hub, live, number, attempts.until))
    is_over = all(row.state not in ("running", "waiting") for row in rows)
    best = min((row for row in rows if row.state == "passed"), key=_rank, default=None)
    return AttemptsReport(
        attempts=rows,
        is_over=is_over,
        best=best.session_id if best else None,
        summary=summary(rows, best, is_over),
    )


async def _row(hub: Hub, live: LiveSession, number: int, until: str | None) -> Attempt:
    info = live.info()  # A run that ends meanwhile counts as open, until the next look.
    figures = await hub.figures.of_open(live)
    state = figures.state(info)
    check = figures.check if figures.check and figures.check.command == until else None
    added, removed = figures.lines or (None, None)
    return Attempt(
        number=number,
        session_id=info.session_id,
        branch=info.worktree.branch if info.worktree else "",
        state="passed" if state == "completed" and check and check.passed else state,
        check=check,
        error=(live.session.unstored_ending or figures).error,
        added=added,
        removed=removed,
        cost=figures.cost,
    )


def _rank(row: Attempt) -> tuple[bool, bool, float, float]:
    """Sort the best first. One that changed nothing is last, as it leaves nothing to merge."""
    lines = math.inf if row.added is None else row.added + (row.removed or 0)
    changed_tests = bool(row.check and row.check.changed)
    return lines == 0, changed_tests, lines, math.inf if row.cost is None else row.cost
