"""`/attempts`: trying a task in several worktrees at once, and dropping those that lost."""

import re

from tadka.kernel.errors import TadkaError, UsageError
from tadka.server.attempts.drop import drop_attempt
from tadka.server.attempts.report import attempts_of, report_on
from tadka.server.attempts.runs import cancel_attempts
from tadka.server.attempts.start import start_attempts
from tadka.server.attempts.tell import keep_informed
from tadka.server.slash.call import Call, command
from tadka.server.slash.session import params_like
from tadka_protocol import methods as m
from tadka_protocol.attempts import MAX_ATTEMPTS
from tadka_protocol.events import Attempts, Config

_PASSED_ON = ("unattended", "max_turns", "max_cost", "attachments", "typed")


@command("/attempts [N PROMPT|cancel|drop]")
async def _attempts(call: Call) -> m.CommandResult:
    """Try a task in N worktrees until the check passes; or show, cancel or drop the attempts."""
    hub, state = call.hub, call.live.state
    if found := re.fullmatch(r"([0-9]{1,9})\s+(.+)", call.arguments, re.DOTALL):
        return await _start(call, int(found[1]), found[2])
    if found := re.fullmatch(r"drop((?: [0-9]{1,2})*)( yes)?", " ".join(call.arguments.split())):
        return await _drop(call, {*map(int, found[1].split())}, is_agreed=bool(found[2]))
    if call.arguments == "cancel":
        report = await cancel_attempts(hub, attempts_of(state), call.env)
    elif not call.arguments:
        report = await report_on(hub, attempts_of(state))
    else:
        raise UsageError("/attempts takes a number and a prompt, as in: /attempts 3 Fix the test.")
    return m.CommandResult(text=report.summary, is_table=True)


async def _start(call: Call, count: int, text: str) -> m.CommandResult:
    live, config = call.live, call.live.state.config
    live.check_runnable()
    if not 1 <= count <= MAX_ATTEMPTS:
        raise UsageError(f"/attempts takes from 1 to {MAX_ATTEMPTS} attempts.")
    if not (until := call.params.until or config.until):
        raise UsageError("Attempts need a check. Set one first, as in: /until make test")
    if config.attempts and live.state.session_id in config.attempts.session_ids:
        raise UsageError("This session is an attempt itself. Start others from a new session.")
    if config.attempts and not (await report_on(call.hub, config.attempts)).is_over:
        raise UsageError("The last attempts are still at work. Wait, or use /attempts cancel.")
    options = dict(params_like(live)) | {name: getattr(call.params, name) for name in _PASSED_ON}
    params = m.AttemptsParams(count=count, text=text, until=until, **options)
    report = await start_attempts(call.hub, params, call.env)
    ids = [attempt.session_id for attempt in report.attempts]
    attempts = Attempts(session_ids=ids, until=until, max_cost=params.max_cost)
    live.log.configure(Config(attempts=attempts))
    keep_informed(call.hub, live.state.session_id, attempts)
    lines = [
        f"Started on {', '.join(attempt.branch for attempt in report.attempts)}.",
        *(report.notes or ()),
        "The report comes here at the end. /attempts shows it now, and /attempts cancel ends them.",
    ]
    return m.CommandResult(text="\n".join(lines), attempts=report)


async def _drop(call: Call, numbers: set[int], *, is_agreed: bool) -> m.CommandResult:
    """Drop the attempts that are named, or else those that lost. The user is asked first."""
    report = await report_on(call.hub, attempts_of(call.live.state))
    others = [each for each in report.attempts if each.session_id != call.params.session_id]
    if unknown := numbers - {each.number for each in others}:
        raise UsageError(f"Attempt {min(unknown)} is this session, or there is none such.")
    merged = {each.session_id for each in report.attempts if each.state == "merged"}
    losers = [each for each in others if each.session_id not in (merged or {report.best or ""})]
    if not (chosen := [each for each in others if each.number in numbers] or losers):
        return m.CommandResult(text="There is no other attempt to drop.")
    if not is_agreed:
        lines = ["This deletes these attempts, with their sessions, worktrees and branches:"]
        lines += (f"{each.number}. {each.branch} ({each.state})" for each in chosen)
        confirm = f"/attempts drop {' '.join(str(each.number) for each in chosen)} yes"
        return m.CommandResult(text="\n".join(lines), confirm=confirm)
    lines, failed = [], None
    for each in chosen:
        try:
            deleted = await drop_attempt(call.hub, each.session_id, call.env)
            lines.append(f"Dropped attempt {each.number}. {deleted.note or ''}".strip())
        except TadkaError as error:
            lines.append(f"Attempt {each.number} is kept. {error}")
            failed = True
    return m.CommandResult(text="\n".join(lines), failed=failed)
