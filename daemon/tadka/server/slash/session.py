"""The slash commands for the session itself: its copies, its agent and its queue."""

from tadka.kernel.errors import NotFound, UsageError
from tadka.kernel.state import timeline
from tadka.server.sessions.create import create_session, fork_session
from tadka.server.slash.call import Call, command
from tadka_protocol.methods import CommandResult, NewParams

_KEPT = ("cwd", "model", "provider", "agent", "mode", "effort", "allow", "deny", "add_dirs")


@command("/reset")
async def _reset(call: Call) -> CommandResult:
    """Start a new session, with this one's model, mode and rules."""
    kept = {name: value for name, value in call.live.state.config if name in _KEPT}
    if kept["provider"] not in call.live.registry.names:
        del kept["provider"], kept["model"]  # The agent brings a provider of its own.
    created = await create_session(call.hub, NewParams.model_validate(kept), call.env)
    return CommandResult(text="This is a new session.", session_id=created.session_id)


@command("/fork [N]")
async def _fork(call: Call) -> CommandResult:
    """Go on in a copy of this session, with its first N prompts or all of them."""
    at = None
    if call.arguments:
        cuts = [before for before, _ in timeline.prompts(call.live.state.history)]
        at = [*cuts, None][call.number(len(cuts), "how many prompts to keep")]
    session_id = await fork_session(call.hub, call.live, at, call.env)
    return CommandResult(text=f"Forked as {session_id}", session_id=session_id)


@command("/title [TEXT]")
async def _title(call: Call) -> CommandResult:
    """Show or change this session's title."""
    if call.arguments:
        await call.configure(title=" ".join(call.arguments.split())[:200])
    return CommandResult(text=call.live.state.config.title or "This session has no title yet.")


@command("/agent [NAME]")
async def _agent(call: Call) -> CommandResult:
    """List the agents, or go on with another."""
    if call.arguments:
        await call.configure(agent=call.arguments)
    agents, current = call.live.agent.known_agents, call.live.state.config.agent or ""
    names = [current] if call.arguments else dict.fromkeys([*agents.names, current])
    lines = (f"{'*' if name == current else ' '} {name}  {agents.about(name)}" for name in names)
    return CommandResult(text="\n".join(lines))


@command("/compact [FOCUS]")
async def _compact(call: Call) -> CommandResult:
    """Replace the conversation's start with a summary, which keeps FOCUS above all."""
    return CommandResult(run_id=call.live.compact(call.arguments, call.env))


@command("/queue")
async def _queue(call: Call) -> CommandResult:
    """List the prompts that wait."""
    lines = []
    for number, prompt in enumerate(call.live.state.queue.values(), 1):
        mark = "(steer) " if prompt.delivery == "steer" else ""
        lines.append(f"{number}. {mark}{' '.join(prompt.text[:200].split())}")
    return CommandResult(text="\n".join(lines) or "No prompt is waiting.")


@command("/withdraw [N]")
async def _withdraw(call: Call) -> CommandResult:
    """Take back the Nth prompt that waits, or the last."""
    if not (queue := list(call.live.state.queue.items())):
        raise NotFound("No prompt is waiting.")
    number = call.number(len(queue), "its place in /queue") if call.arguments else len(queue)
    if not number:
        raise UsageError("/queue counts from 1.")
    prompt_id, prompt = queue[number - 1]
    call.live.session.withdraw(prompt_id)
    return CommandResult(text=f"Withdrawn: {prompt.text}")


@command("/cancel")
async def _cancel(call: Call) -> CommandResult:
    """End the run that is open."""
    cancelled = await call.live.session.cancel(env=call.env)
    return CommandResult(text="Cancelled." if cancelled else "No run is open.")


@command("/tasks")
async def _tasks(call: Call) -> CommandResult:
    """Show the agent's task list, and the plan that you approved."""
    lines = [task.line for task in call.live.state.tasks.values()]
    if plan := call.live.state.pins.get("plan"):
        lines = [plan, "", *lines] if lines else [plan]
    return CommandResult(text="\n".join(lines) or "There are no tasks.")
