"""`ShellChecker`, which runs a run's check as `bash` runs a command."""

import asyncio
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from tadka.kernel.run import Run
from tadka.kernel.seams.tool import Action, Tool, ToolContext, ToolOutput
from tadka.kernel.seams.workspace import Workspace
from tadka.tools.decorator import WrappedTool
from tadka.tools.shell import bash, run_to_end

SECONDS = 1_800
_PROGRAM = re.compile(r"\s*(\w[\w.+-]*)(?:\s|$)")
_BUILT_INTO_BASH = re.compile(
    "case|cd|command|declare|echo|eval|exec|exit|export|false|for|function|if|printf|pushd|read|"
    "set|shopt|source|test|time|trap|true|type|ulimit|umask|unset|until|while"
)


@dataclass(frozen=True)
class ShellChecker:
    """The kernel's `Checker`, for the library and the daemon."""

    seconds: float = SECONDS
    """The check's time limit."""
    wrap: Callable[[Tool], Tool] = lambda tool: tool

    @property
    def tool(self) -> Tool:
        return self.wrap(WrappedTool(bash, self._prepare))

    async def warning(self, command: str, workspace: Workspace) -> str | None:
        found = _PROGRAM.match(command)
        if not found or _BUILT_INTO_BASH.fullmatch(found[1]):
            return None
        if await asyncio.to_thread(shutil.which, found[1], path=workspace.env.get("PATH")):
            return None
        return f"The check runs `{found[1]}`, which is not on PATH. Is it mistyped?"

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
