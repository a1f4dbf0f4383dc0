"""The step that takes the model's calls through the gate and runs them."""

import asyncio
from collections.abc import Iterator
from contextlib import nullcontext
from difflib import get_close_matches
from itertools import groupby

from tadka.kernel.errors import ToolError
from tadka.kernel.run import Run, tool_context
from tadka.kernel.seams import Decision, Gate
from tadka.kernel.spill import spill
from tadka.kernel.state import new_id
from tadka.kernel.tool import Action, ToolContext, ToolOutput
from tadka_protocol.events import Answered, Configured, Option, Question, ToolFinished, ToolStarted
from tadka_protocol.messages import Block, Text, ToolCall

MAX_TOGETHER = 16


class _Unattended(ToolError):
    """A call needs approval that nobody can give."""

    def __init__(self, decision: Decision) -> None:
        remedy = f" The rule that would allow it: {decision.rule}" if decision.rule else ""
        super().__init__(f"Denied: {decision.reason}, and nobody is here to approve it.{remedy}")
        self.rule = decision.rule


async def use_tools(run: Run) -> None:
    """Give each pending call its result. Consecutive reads run together, the rest one by one."""
    for group in _groups(run):
        # The whole group is cleared first, so nothing is in flight while a question is open.
        # That is what lets a waiting run be taken up again after a restart.
        cleared: list[tuple[ToolCall, Action, ToolContext]] = []
        judged_at = run.state.last_seq
        for call in group:
            try:
                cleared.append((call, *await _clear(run, call)))
            except ToolError as error:
                rule = error.rule if isinstance(error, _Unattended) else None
                _finish(run, call, ToolOutput(str(error), is_error=True), rule)
        tasks = [asyncio.create_task(_execute(run, *each, judged_at)) for each in cleared]
        try:
            await asyncio.gather(*tasks)
        finally:
            if unfinished := [task for task in tasks if not task.done()]:
                for task in unfinished:
                    if not task.cancelling():
                        task.cancel()
                await asyncio.wait(unfinished)


def _groups(run: Run) -> Iterator[list[ToolCall]]:
    def reads(call: ToolCall) -> bool:
        tool = run.setup.tools.get(call.name)
        return tool is not None and tool.spec.risk == "read"

    for together, group in groupby(run.state.pending_calls, reads):
        calls, size = list(group), MAX_TOGETHER if together else 1
        for start in range(0, len(calls), size):
            yield calls[start : start + size]


async def _clear(run: Run, call: ToolCall) -> tuple[Action, ToolContext]:
    """The call, checked and permitted. A `ToolError` tells the model why it is not."""
    setup = run.setup
    if call.invalid:
        raise ToolError(f"This call did not run: {call.invalid}")
    if (tool := setup.tools.get(call.name)) is None:
        near = get_close_matches(call.name[:64], setup.tools, 1)
        known = f"Did you mean {near[0]}?" if near else f"You have: {', '.join(setup.tools)}."
        raise ToolError(
            f"There is no tool named {call.name[:64]!r}. "
            + (known if setup.tools else "You have no tools: answer in words.")
        )
    context = tool_context(run.log, run.jobs, call.id, setup.workspace)
    action = tool.prepare(call.args, context)
    pending = run.state.calls[call.id]
    asked = pending.question is not None and pending.question.kind != "permission"
    if setup.gate and not asked:
        await _permit(run, call, action, context, setup.gate)
    if action.question and not asked and run.attended:
        ids = {"call_id": call.id, "question_id": new_id("que")}
        await run.ask(action.question.model_copy(update=ids))
        asked = True
    context.answer = pending.answer if asked else None
    return action, context


async def _permit(
    run: Run, call: ToolCall, action: Action, context: ToolContext, gate: Gate
) -> None:
    context.judge = lambda further: gate.decide(further, run.state, run.setup.workspace)
    decision = _unless_denied(run, gate, action)
    context.hidden, context.sandbox = decision.hidden, decision.sandbox
    answer = _earlier_answer(run, call, action, decision)
    if action.check and answer is None:
        await action.check()
    if answer is None and decision.verdict != "allow":
        answer = await _ask(run, call, action, decision)
    if answer is not None:
        if answer.option not in ("once", "session", "always"):
            raise ToolError(
                f"The user denied this call, and said: {answer.text}"
                if answer.text
                else "The user denied this call. Don't try another way to do the same; ask."
            )
        context.amended = answer.content


def _unless_denied(run: Run, gate: Gate, action: Action) -> Decision:
    decision = gate.decide(action, run.state, run.setup.workspace)
    if decision.verdict == "deny":
        raise ToolError(f"Denied: {decision.reason}.")
    return decision


def _earlier_answer(
    run: Run, call: ToolCall, action: Action, decision: Decision
) -> Answered | None:
    """An answer from before a restart. A yes holds only if the call still does what was shown."""
    known = run.state.calls[call.id]
    if known.question is None or known.answer is None:
        return None
    moved = (known.question.paths or []) != [str(path) for path in action.paths]
    moved |= bool(known.question.sandboxed) and decision.sandbox is None
    return None if moved and known.answer.option != "deny" else known.answer


async def _ask(run: Run, call: ToolCall, action: Action, decision: Decision) -> Answered:
    if not run.attended:
        raise _Unattended(decision)
    options = [Option(id="once", label="Allow once")]
    if decision.rule:
        options.append(Option(id="session", label=f"Allow {decision.rule} in this session"))
        options.append(Option(id="always", label=f"Always allow {decision.rule} in this project"))
    question = Question(
        call_id=call.id,
        question_id=new_id("que"),
        kind="permission",
        title=action.title,
        options=[*options, Option(id="deny", label="Deny")],
        tool=call.name,
        args=call.args,
        diff=await action.preview() if action.preview else None,
        paths=[str(path) for path in action.paths] or None,
        rule=decision.rule,
        reason=decision.reason,
        sandboxed=True if decision.sandbox else None,
    )
    await run.ask(question)
    answer = run.state.calls[call.id].answer
    assert answer is not None
    return answer


async def _execute(
    run: Run, call: ToolCall, action: Action, context: ToolContext, judged_at: int
) -> None:
    try:
        since = run.state.history[judged_at:]
        if run.setup.gate and any(isinstance(event, Configured) for event in since):
            # The mode or the rules changed while a question was open. The stricter holds.
            decision = _unless_denied(run, run.setup.gate, action)
            context.sandbox = decision.sandbox or context.sandbox
        around = run.setup.around if action.spec.risk in ("write", "exec") else None
        async with around(run, call.id, action) if around else nullcontext():
            started = ToolStarted(
                call_id=call.id, tool=call.name, args=call.args, title=action.title
            )
            run.record(started)
            output = await action.run()
    except ToolError as error:
        output = ToolOutput(str(error), is_error=True)
    _finish(run, call, output)


def _finish(run: Run, call: ToolCall, output: ToolOutput, rule: str | None = None) -> None:
    text, artifacts = spill(output.text)
    content: list[Block] = [Text(text=text), *output.images]
    run.log.drop_drafts(call.id)
    finished = ToolFinished(
        run_id=run.id,
        call_id=call.id,
        tool=call.name,
        content=content,
        is_error=output.is_error,
        diff=output.diff or None,
        files=dict(output.files) or None,
        rule=rule,
    )
    run.log.record(finished, artifacts=artifacts)
