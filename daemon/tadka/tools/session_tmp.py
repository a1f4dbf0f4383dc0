"""Gives the file tools the same /tmp as the session's sandboxed commands."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from tadka.kernel.errors import ToolError
from tadka.kernel.run import Run, run_or_none
from tadka.kernel.sandbox_call import SandboxCall
from tadka.kernel.seams.sandbox import Sandbox
from tadka.kernel.seams.tool import Action, Tool, ToolContext, ToolOutput
from tadka.tools.decorator import WrappedTool
from tadka.tools.results import file_key, reporting_os_errors
from tadka.tools.shell import bash
from tadka.workspace.local import LocalWorkspace
from tadka.workspace.tmp_files import TMP, TmpFiles, is_in_session

T = TypeVar("T")

_NOTE = "[It is in the sandbox's /tmp, which the user and unsandboxed commands don't see.]"


def with_session_tmp(tool: Tool) -> Tool:
    """Wrap a file tool, so that it looks in the session's /tmp where it should."""
    return WrappedTool(tool, lambda args, context: _redirect(tool.prepare(args, context), context))


def _redirect(action: Action, context: ToolContext) -> Action:
    run, workspace = run_or_none(context), context.workspace
    if not (run and action.paths and isinstance(workspace, LocalWorkspace)):
        return action
    paths = [
        p for p in action.paths if p.is_relative_to(TMP) and not p.is_relative_to(workspace.cwd)
    ]
    if not paths or (sandbox := sandbox_of_commands(run)) is None:
        return action
    shared = (*sandbox.roots, sandbox.private)
    if not (paths := [path for path in paths if not any(map(path.is_relative_to, shared))]):
        return action
    from tadka.workspace.sandbox.session import sandbox_of

    caller = SandboxCall(run, action)
    session = sandbox_of(caller)
    folder = session.tmp_so_far(sandbox.private, caller)
    absent = [path for path in paths if not is_in_session(path, folder)]
    machines = [path for path in absent if _means_the_machines(path, action, run)]
    if machines == paths:
        return action
    if machines or len(paths) < len(action.paths):
        raise ToolError("Files in the sandbox's /tmp need a patch of their own. Split this one up.")

    async def in_tmp(work: Callable[[], Awaitable[T]]) -> T:
        with reporting_os_errors("open the sandbox's /tmp"):
            context.workspace = TmpFiles(workspace, await session.tmp(sandbox.private, caller))
        try:
            return await work()
        finally:
            context.workspace = workspace

    async def run_in_tmp() -> ToolOutput:
        output = await in_tmp(action.run)
        is_new = action.spec.risk == "write" and absent
        return replace(output, text=f"{output.text} {_NOTE}") if is_new else output

    preview = partial(in_tmp, action.preview) if action.preview else None
    return replace(action, run=run_in_tmp, preview=preview, in_session_tmp=True)


def sandbox_of_commands(run: Run) -> Sandbox | None:
    """Return the sandbox that any command would get at this moment, if there is one."""
    command = Action(bash.spec, "", lambda: asyncio.sleep(0, ToolOutput("")), subject=":")
    decision = run.decide(replace(command, fits_sandbox=True))
    return decision.sandbox if decision else None


def _means_the_machines(path: Path, action: Action, run: Run) -> bool:
    """Return whether a path that the session's /tmp lacks is meant to be in the machine's."""
    if path == TMP:
        return False
    if (decision := run.decide(action)) and decision.names_subject:
        return True
    # A scratch file may happen to have the name of one that another program has left.
    added = [edit.path for edit in action.edits if edit.is_whole]
    is_whole = action.spec.name == "write" or path in added
    if is_whole and path.parent == TMP and file_key(path) not in run.state.files:
        return False
    return os.path.lexists(Path(*path.parts[: len(TMP.parts) + 1]))
