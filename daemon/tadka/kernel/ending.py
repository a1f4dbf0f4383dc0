"""How a run ends. Whatever stopped it, it leaves no question, call or steering prompt open."""

from tadka.kernel.errors import LimitReached, TadkaError
from tadka.kernel.log import Log
from tadka.kernel.state import UNKNOWN_OUTCOME, OpenRun
from tadka_protocol.errors import RunError
from tadka_protocol.events import (
    Answered,
    Event,
    JobFinished,
    MessageAdded,
    Queued,
    RunFinished,
    RunResult,
    ToolFinished,
    Withdrawn,
)
from tadka_protocol.messages import Block, Message, Text


def cancelled() -> RunResult:
    return RunResult(status="cancelled")


def interrupted(cause: str) -> RunResult:
    message = f"{cause} before this run finished. Send a prompt with no text to continue."
    return RunResult(status="interrupted", error=RunError(kind="interrupted", message=message))


def failed(error: BaseException) -> RunResult:
    if isinstance(error, TadkaError):
        problem = RunError(kind=error.kind, message=str(error))
    else:
        problem = RunError(kind="exception", message=f"{type(error).__name__}: {error}")
    return RunResult(status="limit" if isinstance(error, LimitReached) else "failed", error=problem)


def completed(run: OpenRun) -> RunResult:
    """The ending of a loop that returned. A reply that was cut short is not passed off as whole."""
    match run.reply and run.reply.stop_reason:
        case "length":
            cut = "The reply was cut off at the model's output limit. Prompt again to continue."
            return failed(LimitReached(cut))
        case "refusal":
            refusal = RunError(kind="refusal", message="The model declined. Reword the request.")
            return RunResult(status="failed", error=refusal)
        case _:
            return RunResult(status="completed")


def closing_events(log: Log, run: OpenRun, ending: RunResult) -> list[Event]:
    """The events that end the run, the last being its `RunFinished`."""
    state, text = log.state, run.reply.text if run.reply else ""
    events: list[Event] = [
        Answered(question_id=question_id, call_id=question.call_id, withdrawn=True)
        for question_id, question in state.questions.items()
    ]
    cause = {"cancelled": "the user cancelled the run", "failed": "the run failed"}
    events += close_calls(log, cause.get(ending.status, "the run ended"))
    for draft in log.drafts():
        # The user has read these words, so the model should know that it said them.
        if draft.kind == "text" and ending.status == "cancelled":
            text = draft.text
            said = Message(role="assistant", content=[Text(text=text)], stop_reason="cancelled")
            events.append(MessageAdded(message=said))
    events += map(deliver, state.steers)
    events.append(
        RunFinished(status=ending.status, error=ending.error, output_text=text, usage=run.usage)
    )
    for event in events:
        event.run_id = run.id
    return events


def close_calls(log: Log, cause: str) -> list[Event]:
    """A result for each open call, which says whether it can have had an effect."""
    output = {draft.call_id: draft.text for draft in log.drafts()}
    events: list[Event] = []
    for call_id, known in log.state.calls.items():
        text = f"This call did not run, because {cause} first."
        if known.started:
            text = f"{UNKNOWN_OUTCOME} Cause: {cause}."
            if call_id in output:
                text += f" Its last output:\n{output[call_id]}"
        content = Text(text=text)
        events.append(
            ToolFinished(call_id=call_id, tool=known.call.name, content=[content], is_error=True)
        )
    return events


def deliver(prompt: Queued) -> MessageAdded:
    """The message that hands a prompt to the model. One with no text means "continue"."""
    content: list[Block] = [Text(text=prompt.text)] if prompt.text.strip() else []
    message = Message(role="user", content=[*content, *(prompt.attachments or ())])
    if not message.content:
        message = notice("Continue from where you stopped.")
    return MessageAdded(run_id=prompt.run_id, prompt_id=prompt.prompt_id, message=message)


def job_notice(job: JobFinished) -> MessageAdded:
    text = f"The background job {job.job_id} has ended. {job.ending}."
    if job.output:
        text += f" job_output has its last {len(job.output):,} characters."
    return MessageAdded(job_id=job.job_id, message=notice(text))


def notice(text: str) -> Message:
    return Message(role="notice", content=[Text(text=text)])


def withdraw(prompt: Queued) -> Withdrawn:
    prompt_id = prompt.prompt_id or ""
    return Withdrawn(run_id=prompt.run_id, prompt_id=prompt_id, delivery=prompt.delivery)
