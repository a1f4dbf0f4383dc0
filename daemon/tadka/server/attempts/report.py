"""How attempts stand, and which is the best. All of it is read from their sessions' logs."""

import asyncio
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tadka.kernel.errors import NotFound
from tadka.kernel.session import Env
from tadka.kernel.state.state import State
from tadka.server.sessions.hub import Hub
from tadka.server.sessions.live import LiveSession
from tadka_protocol import events as e
from tadka_protocol.methods import Attempt, AttemptsReport
from tadka_protocol.text import harmless, one_line

_HEADINGS = ("#", "State", "Check", "Lines", "Cost", "Branch", "Session")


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
                if live.state.config.attempts == attempts:  # An imported log may name any session.
                    rows.append(await _row(hub, live, number))
    is_over = all(row.state not in ("running", "waiting") for row in rows)
    best = min((row for row in rows if row.state == "passed"), key=_rank, default=None)
    lines = [*_table(rows), *_problems(rows), "", *_advice(rows, best, is_over)]
    return AttemptsReport(
        attempts=rows,
        is_over=is_over,
        best=best.session_id if best else None,
        summary=harmless("\n".join(lines)),
    )


async def wait_for_attempts(hub: Hub, attempts: e.Attempts) -> AttemptsReport:
    """Return the report once no attempt has an open run."""
    while not (report := await report_on(hub, attempts)).is_over:
        for row in report.attempts:
            with suppress(NotFound):
                async with hub.use(row.session_id) as live:
                    await live.log.until(lambda: live.session.status == "idle")
    return report


async def cancel_attempts(hub: Hub, attempts: e.Attempts, env: Env) -> AttemptsReport:
    """Cancel every attempt's run at once. Their work is kept."""

    async def cancel(session_id: str) -> None:
        with suppress(NotFound):
            async with hub.use(session_id) as live:
                if live.state.config.attempts == attempts:
                    await live.session.cancel(env=env)

    await asyncio.gather(*map(cancel, attempts.session_ids))
    return await report_on(hub, attempts)


async def _row(hub: Hub, live: LiveSession, number: int) -> Attempt:
    figures = await hub.figures.of_open(live)
    state, worktree = live.state, live.state.config.worktree
    result = live.session.unstored_ending or _last_result(state.history)
    check: e.CheckResult | None
    if live.session.status != "idle":
        word, check, error = (
            str(live.session.status),
            state.run.checked if state.run else None,
            None,
        )
    elif result:
        word, check, error = figures.outcome or result.status, result.check, result.error
    else:
        word, check, error = figures.outcome or "idle", None, None
    added, removed = figures.lines or (None, None)
    return Attempt(
        number=number,
        session_id=state.session_id,
        branch=worktree.branch if worktree else "",
        state="passed" if word == "completed" and check else word,
        check=e.CheckResult.of(check) if check else None,
        error=error,
        added=added,
        removed=removed,
        cost=state.usage.cost,
    )


def _last_result(history: Sequence[e.Event]) -> e.RunResult | None:
    """Return how the last run that had a prompt ended, unless its files were rewound since."""
    compacting = {
        x.run_id for x in history if isinstance(x, e.RunStarted) and x.compact is not None
    }
    for event in reversed(history):
        if isinstance(event, e.Rewound) and event.changes:
            return None
        if isinstance(event, e.RunFinished) and event.run_id not in compacting:
            return event
    return None


def _rank(row: Attempt) -> tuple[bool, bool, float, float]:
    """Sort the best first. One that changed nothing is last, as it leaves nothing to merge."""
    lines = math.inf if row.added is None else row.added + (row.removed or 0)
    changed_tests = bool(row.check and row.check.changed)
    return lines == 0, changed_tests, lines, math.inf if row.cost is None else row.cost


def _table(rows: list[Attempt]) -> Iterator[str]:
    cells = [_HEADINGS, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells if rows else ():
        yield "  ".join(map(str.ljust, line, widths)).rstrip()


def _cells(row: Attempt) -> tuple[str, ...]:
    check = "not run" if row.check is None else "passed" if row.check.passed else "failed"
    return (
        str(row.number),
        "done" if row.state in ("passed", "completed") else row.state,
        f"{check}*" if row.check and row.check.changed else check,
        "?" if row.added is None else f"+{row.added} -{row.removed}",
        "?" if row.cost is None else f"${row.cost:.4f}",
        row.branch,
        row.session_id,
    )


def _problems(rows: list[Attempt]) -> Iterator[str]:
    for row in rows:
        if row.check and row.check.changed:
            names = one_line(", ".join(row.check.changed), 200)
            yield f"* Attempt {row.number} changed tests, or files that the check names: {names}"
    stopped: dict[str, list[str]] = {}
    for row in rows:
        if row.error:
            stopped.setdefault(one_line(row.error.message, 300), []).append(str(row.number))
    for message, numbers in stopped.items():
        yield f"{'Attempts' if numbers[1:] else 'Attempt'} {', '.join(numbers)}: {message}"


def _advice(rows: list[Attempt], best: Attempt | None, is_over: bool) -> Iterator[str]:
    if not rows:
        yield "The attempts' sessions have been deleted."
    elif not is_over:
        waits = any(row.state == "waiting" for row in rows)
        yield f"Some are still at work.{' `tadka inbox` has their questions.' if waits else ''}"
    elif merged := next((row for row in rows if row.state == "merged"), None):
        yield f"Attempt {merged.number} is merged."
        if len(rows) > 1:
            yield f"To drop the others: tadka run --session {merged.session_id} /attempts drop"
    elif best:
        yield f"The best is attempt {best.number}."
        yield f"To merge it:        tadka run --session {best.session_id} /merge"
        if len(rows) > 1:
            yield f"To drop the others: tadka run --session {best.session_id} /attempts drop"
    else:
        yield "No attempt passed. All are kept: `tadka attach SESSION` goes on with one."
