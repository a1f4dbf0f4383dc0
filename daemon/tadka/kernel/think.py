"""The step that asks the model, and the one place that builds its requests."""

import re

from tadka.kernel.ending import close_calls, deliver, job_notice, notice
from tadka.kernel.errors import LimitReached
from tadka.kernel.provider import Request
from tadka.kernel.run import Run
from tadka.kernel.state import new_id
from tadka_protocol.events import Info, MessageAdded, Progress, Retry
from tadka_protocol.messages import Block, Message, ToolCall, Usage
from tadka_protocol.models import EFFORTS

_LEGAL_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")


async def think(run: Run) -> Message:
    """Send the conversation to the model, and record its reply.

    Calls that the loop left open are closed first, and prompts that steer the run are delivered.
    """
    state, config = run.state, run.setup.config
    _check_limits(run)
    if state.config.effort == "auto" and run.so_far.sized is None:
        await run.setup.size_effort(run)
    sized = run.so_far.sized if state.config.effort == "auto" else None
    effort = sized.effort if sized else state.config.effort
    news = [*_briefing(run), *map(job_notice, state.ended_jobs.values())]
    news += map(deliver, state.steers)
    for event in (*close_calls(run.log, "the agent went on"), *news):
        run.record(event)
    request = Request(
        model=config.model or "",
        system=config.system or "",
        messages=run.log.conversation(),
        tools=config.tools or (),
        effort=effort if effort in EFFORTS else None,
        session_id=state.session_id,
        cwd=run.setup.workspace.cwd,
    )
    reply = await run.setup.provider.complete(request, _Stream(run))
    message = Message(
        role="assistant",
        content=_with_unique_ids(reply.content, state.call_ids),
        usage=(reply.usage or Usage()).model_copy(update={"requests": 1}),
        stop_reason=reply.stop_reason or ("toolUse" if reply.calls else "end"),
        provider=run.setup.provider.name,
        model=request.model,
    )
    run.log.drop_drafts()
    run.record(MessageAdded(message=message))
    if message.stop_reason == "end" and not message.text.strip():
        run.tell(Info(text="The model ended its turn with no words. Prompt again to go on."))
    return message


def _briefing(run: Run) -> list[MessageAdded]:
    if (text := run.setup.briefing(run.state)) == run.state.briefing:
        return []
    words = "Your earlier limits and ways of working no longer hold. " * bool(run.state.briefing)
    return [MessageAdded(message=notice(f"{words}{text}".strip()), briefing=text)]


def _check_limits(run: Run) -> None:
    started, usage = run.so_far.started, run.so_far.usage
    fenced = run.setup.gate.limits.max_turns if run.setup.gate else None
    if fenced is not None and run.so_far.turns >= fenced:
        raise LimitReached(
            f"The run reached the guardrail maxTurns, which is {fenced}. Prompt again to go on."
        )
    turns = started.max_turns or run.agent.max_turns
    if turns is not None and run.so_far.turns >= turns:
        raise LimitReached(
            f"The run reached its limit of {turns} turns. Prompt again to go on, or raise the "
            "limit (--max-turns, or max_turns in Python)."
        )
    most = run.agent.max_cost if started.max_cost is None else started.max_cost
    if most is None or not usage.requests:
        return
    if usage.cost is None:
        sized = run.so_far.sized
        by_sizing = sized and sized.usage and sized.usage.cost is None
        model = sized.model if sized and by_sizing else run.setup.config.model
        raise LimitReached(
            f"The run may cost ${most:g}, but the cost of {model} is unknown. Give it `prices` "
            "under `models` in settings.json, or go on without a limit on the cost."
        )
    if usage.cost and usage.cost >= most:
        raise LimitReached(
            f"The run has cost ${usage.cost:.4f}, and its limit is ${most:g}. Prompt again to go "
            "on, or raise the limit (--max-cost, or max_cost in Python)."
        )


def _with_unique_ids(blocks: list[Block], used: set[str]) -> list[Block]:
    """Gateways send ids that are empty, repeated, or illegal at the next provider."""
    content: list[Block] = []
    seen: set[str] = set()
    for block in blocks:
        if isinstance(block, ToolCall):
            if block.id in used or block.id in seen or not _LEGAL_ID.fullmatch(block.id):
                block = block.model_copy(update={"id": new_id("call")})
            seen.add(block.id)
        content.append(block)
    return content


class _Stream:
    """Turns a provider's reports into events."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def text(self, text: str) -> None:
        self._run.log.stream("text", text)

    def thinking(self, text: str) -> None:
        self._run.log.stream("thinking", text)

    def retry(self, reason: str, wait_seconds: float) -> None:
        self._run.log.drop_drafts()
        self._run.tell(Retry(reason=reason, wait_seconds=wait_seconds))

    def progress(self, title: str, done: int | None = None, total: int | None = None) -> None:
        self._run.tell(Progress(title=title, done=done, total=total))

    def info(self, text: str) -> None:
        self._run.tell(Info(text=text))
