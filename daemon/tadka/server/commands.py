"""Slash commands: those built in, and the user's own in `commands/NAME.md`."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from tadka.kernel.errors import ConfigError, NotFound, UsageError
from tadka.kernel.session import Env
from tadka.policy import MODES
from tadka.server import sessions
from tadka.server.hub import Hub
from tadka.server.live import LiveSession
from tadka.settings import project_folders, read_text
from tadka_protocol.events import MessageAdded, RunStarted
from tadka_protocol.methods import (
    CommandInfo,
    CommandParams,
    CommandResult,
    ConfigureParams,
    PromptOptions,
    PromptParams,
)

_NAME = re.compile(r"\w[\w.-]*")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Call:
    hub: Hub
    live: LiveSession
    env: Env
    params: CommandParams

    @property
    def arguments(self) -> str:
        return self.params.arguments.strip()

    def configure(self, **changes: str) -> None:
        params = {"session_id": self.params.session_id, **changes}
        sessions.configure(self.live, ConfigureParams.model_validate(params), self.env)

    def number(self, most: int, things: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", self.arguments) or int(self.arguments) > most:
            raise UsageError(f"/{self.params.name} takes a number up to {most}: {things}.")
        return int(self.arguments)


_Command = Callable[[Call], Awaitable[CommandResult]]
_BUILT_IN: dict[str, tuple[CommandInfo, _Command]] = {}


def listed(hub: Hub, live: LiveSession) -> list[CommandInfo]:
    commands = [info for info, _ in _BUILT_IN.values()]
    for name, path in sorted(_files(hub, live).items()):
        try:
            fields, body = _read(path)
        except ConfigError as error:  # One bad file must not hide the other commands.
            fields, body = {"description": str(error)}, ""
        hint = fields.get("argument-hint", "[ARGUMENTS]" if "$ARGUMENTS" in body else "")
        description = fields.get("description") or body.partition("\n")[0].lstrip("# ")[:80]
        usage = f"/{name} {hint}".strip()
        commands.append(CommandInfo(name=name, usage=usage, description=description))
    return commands


async def run(call: Call) -> CommandResult:
    name, *typed = call.params.name.removeprefix("/").split(maxsplit=1) or [""]
    call.params.name, call.params.arguments = name, " ".join([*typed, call.params.arguments])
    if name in _BUILT_IN:
        return await _BUILT_IN[name][1](call)
    files = _files(call.hub, call.live)
    if name not in files:
        near = get_close_matches(name[:64], [*_BUILT_IN, *files], 1)
        hint = f"Did you mean /{near[0]}?" if near else "/help lists them."
        raise NotFound(f"There is no command /{name[:64]}. {hint}")
    if not (body := _read(files[name])[1]):
        raise ConfigError(f"{files[name]} is empty. Write the command's prompt in it.")
    if "$ARGUMENTS" not in body and call.arguments:
        body += "\n\n$ARGUMENTS"
    options = {name: getattr(call.params, name) for name in PromptOptions.model_fields}
    prompt = PromptParams(text=body.replace("$ARGUMENTS", call.arguments), **options)
    return CommandResult(run_id=call.live.prompt(prompt, call.env))


def _files(hub: Hub, live: LiveSession) -> dict[str, Path]:
    """A project's command hides the home's of the same name. Neither hides one built in."""
    folders = [hub.home, *project_folders(live.cwd, hub.home)]
    return {
        path.stem: path
        for folder in folders
        for path in folder.glob("commands/*.md")
        if _NAME.fullmatch(path.stem) and path.stem not in _BUILT_IN
    }


def _read(path: Path) -> tuple[dict[str, str], str]:
    """A command's front matter and its prompt.

    The fields are read line by line, not as YAML: files written for other agents hold values such
    as `[from] [to]` and `Use when: x`, which YAML refuses.
    """
    text = read_text(path).strip()
    if not (front := _FRONT_MATTER.match(text)):
        return {}, text
    pairs = (line.partition(":") for line in front[1].splitlines())
    return {key: value.strip().strip("\"'") for key, _, value in pairs}, text[front.end() :].strip()


def _command(usage: str) -> Callable[[_Command], _Command]:
    def register(command: _Command) -> _Command:
        name = usage[1:].split()[0]
        info = CommandInfo(name=name, usage=usage, description=command.__doc__ or "")
        _BUILT_IN[name] = info, command
        return command

    return register


@_command("/help")
async def _help(call: Call) -> CommandResult:
    """List the commands."""
    commands = listed(call.hub, call.live)
    width = max(len(command.usage) for command in commands)
    return CommandResult(text="\n".join(f"{c.usage:{width}}  {c.description}" for c in commands))


@_command("/fork [N]")
async def _fork(call: Call) -> CommandResult:
    """Go on in a copy of this session, with its first N prompts or all of them."""
    at = None
    if call.arguments:
        state = call.live.state
        starts = {e.prompt_id: e.seq for e in state.history if isinstance(e, RunStarted)}
        cuts = [
            (starts.get(event.prompt_id) or event.seq or 1) - 1
            for event in state.history
            if isinstance(event, MessageAdded) and event.prompt_id and event.message.role == "user"
        ]
        at = [*cuts, None][call.number(len(cuts), "how many prompts to keep")]
    session_id = await sessions.copy(call.hub, call.live, at, call.env)
    return CommandResult(text=f"Forked as {session_id}", session_id=session_id)


@_command("/title [TEXT]")
async def _title(call: Call) -> CommandResult:
    """Show or change this session's title."""
    if call.arguments:
        call.configure(title=" ".join(call.arguments.split())[:200])
    return CommandResult(text=call.live.state.config.title or "This session has no title yet.")


@_command(f"/mode [{'|'.join(MODES)}]")
async def _mode(call: Call) -> CommandResult:
    """Show or change what passes without a question."""
    if call.arguments:
        call.configure(mode=call.arguments)
    return CommandResult(text=call.live.details().mode)


@_command("/queue")
async def _queue(call: Call) -> CommandResult:
    """List the prompts that wait."""
    lines = [
        f"{n}. {'(steer) ' * (prompt.delivery == 'steer')}{' '.join(prompt.text[:200].split())}"
        for n, prompt in enumerate(call.live.state.queue.values(), 1)
    ]
    return CommandResult(text="\n".join(lines) or "No prompt is waiting.")


@_command("/withdraw [N]")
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


@_command("/cancel")
async def _cancel(call: Call) -> CommandResult:
    """End the run that is open."""
    cancelled = await call.live.session.cancel(env=call.env)
    return CommandResult(text="Cancelled." if cancelled else "No run is open.")
