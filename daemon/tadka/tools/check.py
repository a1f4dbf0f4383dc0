"""`ShellChecker`, which runs a run's check as `bash` runs a command."""

import asyncio
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tadka.kernel.run import Run
from tadka.kernel.seams.tool import Action, Tool, ToolContext, ToolOutput
from tadka.kernel.seams.workspace import Workspace
from tadka.tools.decorator import WrappedTool
from tadka.tools.shell import bash, run_to_end
from tadka_protocol.events import Config

SECONDS = 1_800
_PROGRAM = re.compile(r"\s*(\w[\w.+-]*)(?:\s|$)")
_BUILT_INTO_BASH = re.compile(
    "case|cd|command|declare|echo|eval|exec|exit|export|false|for|function|if|printf|pushd|read|"
    "set|shopt|source|test|time|trap|true|type|ulimit|umask|unset|until|while"
)


async def check_warnings(command: str, workspace: Workspace, config: Config) -> list[str]:
    """Warn if a check is unlikely to start, or will lack the sandbox that `auto` stands for."""
    warnings = []
    found, path = _PROGRAM.match(command), workspace.env.get("PATH")
    program = found[1] if found and not _BUILT_INTO_BASH.fullmatch(found[1]) else None
    if program and not await asyncio.to_thread(shutil.which, program, path=path):
        warnings.append(f"The check runs `{program}`, which is not on PATH. Is it mistyped?")
    roots = [workspace.cwd, *map(Path, config.add_dirs or ())]
    why = await asyncio.to_thread(workspace.why_no_sandbox, roots) if config.mode == "auto" else ""
    if why:
        warnings.append(
            "The check runs the model's code unasked and with all of your rights, as there is no "
            f"sandbox: {why}."
        )
    return warnings


@dataclass(frozen=True)
class ShellChecker:
    """The kernel's `Checker`, for the library and the daemon."""

    seconds: float = SECONDS
    """The check's time limit."""
    wrap: Callable[[Tool], Tool] = lambda tool: tool

    @property
    def tool(self) -> Tool:
        return self.wrap(WrappedTool(bash, self._prepare))

    async def warnings(self, command: str, run: Run) -> list[str]:
        return await check_warnings(command, run.prepared.workspace, run.state.config)

    async def changed(self, command: str, run: Run) -> list[str]:
        from tadka.tools.checked_files import changed_files, words_of

        has_checkpoints = run.prepared.around_call is not None
        history, cwd = run.state.history.copy(), run.prepared.workspace.cwd
        words = words_of(command)  # The shell's parser is not for threads.
        return await asyncio.to_thread(changed_files, history, has_checkpoints, words, cwd)

    def _prepare(self, args: dict[str, Any], context: ToolContext) -> Action:
        async def run() -> ToolOutput:
            return await run_to_end(context, args["command"], self.seconds, limit="checkTimeout")

        action = bash.prepare(args, context)
        return replace(action, title=f"check {args['command']}", run=run, is_check=True)
