"""The slash commands that are built in."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tadka.figures import about, effort, stats
from tadka.fitting import keyless
from tadka.kernel import timeline
from tadka.kernel.errors import NotFound, ToolError, UsageError
from tadka.kernel.session import Env
from tadka.server import sessions
from tadka.server.hub import Hub
from tadka.server.live import LiveSession
from tadka.survey import describe, is_listed, survey
from tadka.tools.shell import in_background
from tadka.workspace import LocalWorkspace
from tadka_protocol.events import JobFinished
from tadka_protocol.messages import Block
from tadka_protocol.methods import (
    CommandInfo,
    CommandParams,
    CommandResult,
    ConfigureParams,
    PromptOptions,
    PromptParams,
)
from tadka_protocol.models import EFFORTS, ModelInfo

_MOST_MODELS = 40


@dataclass(frozen=True)
class Call:
    hub: Hub
    live: LiveSession
    env: Env
    params: CommandParams

    @property
    def arguments(self) -> str:
        return self.params.arguments.strip()

    async def configure(self, **changes: object) -> None:
        params = {"session_id": self.params.session_id, **changes}
        await sessions.configure(self.live, ConfigureParams.model_validate(params), self.env)

    async def prompt(self, text: str, more: Sequence[Block] = ()) -> CommandResult:
        options = {name: getattr(self.params, name) for name in PromptOptions.model_fields}
        run_id = await self.live.prompt(PromptParams(text=text, **options), self.env, more)
        return CommandResult(run_id=run_id)

    async def model(self) -> ModelInfo:
        config, roster = self.live.state.config, self.live.settings.roster
        return await describe(config.model or "", config.provider or "", self.env, roster)

    def number(self, most: int, things: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", self.arguments) or int(self.arguments) > most:
            raise UsageError(f"/{self.params.name} takes a number up to {most}: {things}.")
        return int(self.arguments)


_Command = Callable[[Call], Awaitable[CommandResult]]
BUILT_IN: dict[str, tuple[CommandInfo, _Command]] = {}


def command(usage: str) -> Callable[[_Command], _Command]:
    def register(handler: _Command) -> _Command:
        name = usage[1:].split()[0]
        info = CommandInfo(name=name, usage=usage, description=handler.__doc__ or "")
        BUILT_IN[name] = info, handler
        return handler

    return register


@command("/fork [N]")
async def _fork(call: Call) -> CommandResult:
    """Go on in a copy of this session, with its first N prompts or all of them."""
    at = None
    if call.arguments:
        cuts = [before for before, _ in timeline.prompts(call.live.state.history)]
        at = [*cuts, None][call.number(len(cuts), "how many prompts to keep")]
    session_id = await sessions.copy(call.hub, call.live, at, call.env)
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
    agents, now = call.live.agents, call.live.state.config.agent or ""
    names = [now] if call.arguments else dict.fromkeys([*agents.names, now])
    lines = (f"{'*' if name == now else ' '} {name}  {agents.about(name)}" for name in names)
    return CommandResult(text="\n".join(lines))


@command("/compact [FOCUS]")
async def _compact(call: Call) -> CommandResult:
    """Replace the conversation's start with a summary, which keeps FOCUS above all."""
    return CommandResult(run_id=call.live.compact(call.arguments, call.env))


@command("/queue")
async def _queue(call: Call) -> CommandResult:
    """List the prompts that wait."""
    lines = [
        f"{n}. {'(steer) ' * (prompt.delivery == 'steer')}{' '.join(prompt.text[:200].split())}"
        for n, prompt in enumerate(call.live.state.queue.values(), 1)
    ]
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


@command("/model [NAME]")
async def _model(call: Call) -> CommandResult:
    """List the models, or change to one from the next run on."""
    if call.arguments:
        await call.configure(model=call.arguments)
    current, roster = await call.model(), call.live.settings.roster
    lines = [f"* {current.provider}:{current.id}  {about(current)}"]
    servers = await survey(call.env, roster, current.provider if call.arguments else None)
    if not is_listed(current.id, current.provider, servers):
        lines.append("  Its server does not list it. /model shows those that it does.")
    for name, found in ({} if call.arguments else servers).items():
        if not isinstance(found, list):
            lines.append(f"  {name}: {found}")
            continue
        others = [each for each in found if (name, each.id) != (current.provider, current.id)]
        lines += [f"  {name}:{each.id}  {about(each)}" for each in others[:_MOST_MODELS]]
        if more := len(others[_MOST_MODELS:]):
            lines.append(f"  {name} has {more} more, which `tadka rpc model/list` shows.")
    return CommandResult(text="\n".join(lines))


@command("/effort [LEVEL]")
async def _effort(call: Call) -> CommandResult:
    """Show or change how hard the model thinks: none to max, auto or default."""
    if call.arguments not in ("", *(levels := [*EFFORTS, "auto", "default"])):
        raise UsageError(f"/effort takes one of: {', '.join(levels)}.")
    if call.arguments:
        await call.configure(effort=call.arguments)
    return CommandResult(text=effort(call.live.state.config.effort, await call.model()))


@command("/stats")
async def _stats(call: Call) -> CommandResult:
    """Show the tokens and cost so far, and how full the window is."""
    return CommandResult(text=stats(call.live.state, await call.model()))


@command("/tasks")
async def _tasks(call: Call) -> CommandResult:
    """Show the agent's task list, and the plan that you approved."""
    lines = [task.line for task in call.live.state.tasks.values()]
    if plan := call.live.state.pins.get("plan"):
        lines = [plan, *[""] * bool(lines), *lines]
    return CommandResult(text="\n".join(lines) or "There are no tasks.")


@command("/shell COMMAND")
async def _shell(call: Call) -> CommandResult:
    """Run a command of your own, and show it to the model with the next prompt."""
    if not call.arguments:
        raise UsageError("/shell takes a command, as in: /shell git status")
    live = call.live
    workspace = LocalWorkspace(live.cwd, keyless(call.env, live.check_runnable().roster))
    work = partial(in_background, workspace, call.arguments, None)
    try:
        job_id = live.session.jobs.start(call.arguments, work, by_user=True)
    except ToolError as error:
        raise UsageError(str(error)) from None
    await live.session.log.until(lambda: isinstance(live.state.jobs[job_id], JobFinished))
    ended = live.state.jobs[job_id]
    assert isinstance(ended, JobFinished)
    status = f"[{ended.ending}]" * (ended.ending != "Exit code 0")
    text = "\n".join(filter(None, [ended.output.rstrip("\n"), status]))
    return CommandResult(text=text, failed=bool(status) or None)


@command("/jobs [stop ID]")
async def _jobs(call: Call) -> CommandResult:
    """List the commands that run in the background, or stop one."""
    running = {job.job_id: job for job in call.live.details().jobs}
    match call.arguments.split():
        case []:
            lines = [
                f"{name}  {' '.join(job.title[:200].split())}" for name, job in running.items()
            ]
            return CommandResult(text="\n".join(lines) or "No job is running.")
        case ["stop", job_id] if job_id in running:
            await call.live.session.jobs.stop(job_id, "The user stopped it")
            return CommandResult(text=f"Stopped {job_id}.")
        case _:
            raise UsageError(
                f"/jobs stop takes a running job: {', '.join(running) or 'there is none'}."
            )
