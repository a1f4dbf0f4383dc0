"""Hooks: the user's own commands, which run around tool calls and on some events."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from shlex import quote
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field
from pydantic_core import to_json

from tadka.kernel.errors import ConfigError, ToolError
from tadka.kernel.run import run_of
from tadka.kernel.seams.sandbox import Sandbox
from tadka.kernel.seams.tool import Action, Tool, ToolContext, ToolOutput
from tadka.kernel.seams.workspace import Workspace
from tadka.kernel.state.state import State
from tadka.policy.call import Call
from tadka.policy.decision import Policy
from tadka.policy.job_input import as_command
from tadka.policy.rules import parse_rule
from tadka.workspace import LocalWorkspace
from tadka_protocol.messages import ToolSpec
from tadka_protocol.model import Model

MAX_OUTPUT = 8_000
_MAX_END = 2_000


class Hook(Model, extra="forbid"):
    command: str = Field(pattern=r"^[^\x00]*[^\x00\s][^\x00]*$")
    timeout_seconds: float = Field(default=30, gt=0, le=3600)
    cwd: Path | None = None
    """Where the hook runs, relative to the session's folder or to the project that defines it."""
    _is_trusted: Callable[[], bool] | None = None

    def require_trust(self, is_trusted: Callable[[], bool]) -> None:
        self._is_trusted = is_trusted

    async def may_run(self) -> bool:
        """Return whether the hook is still trusted. A `git pull` can change it during a run."""
        try:
            return not self._is_trusted or await asyncio.to_thread(self._is_trusted)
        except ConfigError:
            return False


class ToolHook(Hook):
    match: Annotated[str, AfterValidator(lambda text: parse_rule(text).text)] = "*"
    """A rule that picks the calls. It is matched in the same way as a deny rule."""


class WorktreeHook(Hook):
    timeout_seconds: float = Field(default=1800, gt=0, le=3600)


class Hooks(Model, extra="forbid"):
    before_tool: list[ToolHook] = []
    after_tool: list[ToolHook] = []
    question: list[Hook] = []
    run_finished: list[Hook] = []
    worktree_created: list[WorktreeHook] = []

    def __bool__(self) -> bool:
        return any(hooks for _, hooks in self)


async def run_hook(
    hook: Hook,
    payload: Mapping[str, Any],
    workspace: Workspace,
    sandbox: Sandbox | None = None,
    path: Path | None = None,
    *,
    keep_end: bool = False,
) -> str | None:
    """Run a hook with `payload` as JSON on stdin. Return what went wrong, or None on success."""
    if not await hook.may_run():
        return "a hook did not run, as the project's files have changed since they were trusted."
    if isinstance(workspace, LocalWorkspace):
        workspace = workspace.for_hooks()
    captured = bytearray()

    def capture(data: bytes) -> None:
        captured.extend(data if keep_end else data[: MAX_OUTPUT - len(captured)])
        del captured[: -_MAX_END if keep_end else 0]

    setup = f"cd {quote(str(workspace.cwd / (hook.cwd or '')))} || exit; "
    # A `__pycache__` would count as a change to the trusted files.
    setup += f"export PYTHONDONTWRITEBYTECODE=1 TADKA_FILE={quote(str(path or ''))}; "
    stdin = to_json({"cwd": str(workspace.cwd), **payload}) + b"\n"
    try:
        async with asyncio.timeout(hook.timeout_seconds):
            if not (code := await workspace.run(setup + hook.command, capture, sandbox, stdin)):
                return None
        ending = f"exited with {code}"
    except TimeoutError:
        ending = f"did not end in {hook.timeout_seconds:g} s"
    except (OSError, ToolError) as error:
        ending = f"could not start ({error})"
    output = captured.decode(errors="replace").strip()
    return f"the hook `{hook.command[:100]}` {ending}{': ' + output if output else '.'}"


class _Subject(NamedTuple):
    """What a hook runs for, if it matches any of `calls`."""

    calls: list[Call]
    args: dict[str, Any]
    path: Path | None


def _subjects(action: Action, args: dict[str, Any], workspace: Workspace) -> list[_Subject]:
    """Return the call itself, or each file that it edits, in the arguments of a plain edit."""
    if action.edits:
        found = []
        for edit in action.edits:
            call = Call.of(replace(action, paths=(edit.path,), mentions=(edit.name,)), workspace)
            plain = {"path": edit.name, "old_string": edit.old, "new_string": edit.new}
            if edit.is_whole:
                plain["content"] = edit.new
            found.append(_Subject([call], args | plain, edit.path))
        return found
    calls = [Call.of(action, workspace)]
    if typed := action.job_input:  # A hook that guards commands must see these too.
        calls.append(as_command(action, typed, workspace))
        args = {**args, "command": typed.text}
    return [_Subject(calls, args, next(iter(action.paths), None))]


@dataclass(frozen=True)
class HookedTool:
    """A tool with its hooks. `afterTool` hooks are part of the call, so a rewind undoes them."""

    tool: Tool
    hooks: Hooks
    policy: Callable[[State, Workspace], Policy]
    showing_changes: Callable[
        [ToolContext, Callable[[], Awaitable[ToolOutput]], ToolOutput], Awaitable[ToolOutput]
    ]
    """Runs the `afterTool` hooks, and shows the model what they did to the files that it knows."""

    @property
    def spec(self) -> ToolSpec:
        return self.tool.spec

    def prepare(self, args: dict[str, Any], context: ToolContext) -> Action:
        action, workspace = self.tool.prepare(args, context), context.workspace
        folders = self.policy(run_of(context).root.state, workspace).folders
        payload: dict[str, Any] = {"sessionId": context.state.session_id, "callId": context.call_id}
        payload |= {"tool": self.spec.name, "paths": [str(each) for each in action.paths]}
        subjects = _subjects(action, args, workspace)

        def matching(hooks: Sequence[ToolHook]) -> list[tuple[ToolHook, _Subject]]:
            rules = ((hook, parse_rule(hook.match).resolved(folders)) for hook in hooks)
            return [
                (hook, each)
                for hook, rule in rules
                for each in subjects
                if any(rule.catches(call) != "no" for call in each.calls)
            ]

        async def before() -> None:
            for hook, each in matching(self.hooks.before_tool):
                stdin = {"hook": "beforeTool", **payload, "args": each.args}
                if problem := await run_hook(hook, stdin, workspace, path=each.path):
                    raise ToolError(f"Blocked: {problem}")
            if action.before_asking:
                await action.before_asking()

        async def run() -> ToolOutput:
            output = await action.run()
            if not (hooks := matching(self.hooks.after_tool)):
                return output
            output = await self.showing_changes(context, partial(after, hooks, output), output)
            notes = await _unshown_changes(output, workspace)
            return replace(output, text="\n".join([output.text, *notes]))

        async def after(hooks: list[tuple[ToolHook, _Subject]], output: ToolOutput) -> ToolOutput:
            result = {"text": output.text, "isError": output.is_error}
            notes = []
            for hook, each in hooks:
                if action.edits and str(each.path) not in output.files:
                    continue  # A formatter would fail on a file that is gone.
                stdin = {"hook": "afterTool", **payload, "args": each.args, "result": result}
                policy = self.policy(run_of(context).root.state, workspace)
                if why := policy.no_sandbox:
                    notes.append(f"A hook did not run, as there is no sandbox: {why}.")
                elif problem := await run_hook(hook, stdin, workspace, policy.sandbox, each.path):
                    notes.append(f"After this call, {problem}")
            return replace(output, text="\n".join([output.text, *notes]))

        runs_more = action.fits_sandbox and bool(matching(self.hooks.after_tool))
        return replace(action, before_asking=before, run=run, runs_more=runs_more)


async def _unshown_changes(output: ToolOutput, workspace: Workspace) -> list[str]:
    notes = []
    for name, version in output.files.items():
        try:
            if (await workspace.read(Path(name))).version != version:
                notes.append(f"A hook then changed {name}. Read it before you edit it again.")
        except (OSError, ToolError):
            notes.append(f"A hook then removed {name}.")
    return notes
