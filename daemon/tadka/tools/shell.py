"""The `bash` tool."""

import asyncio
import codecs
import inspect
import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from tadka.kernel.errors import ToolError
from tadka.kernel.keyboard import Keyboard
from tadka.kernel.sandbox_call import paused_for_questions
from tadka.kernel.screen import as_shown, is_plain
from tadka.kernel.seams.sandbox import Sandbox
from tadka.kernel.seams.tool import Action, ToolContext, ToolOutput
from tadka.kernel.seams.workspace import Workspace
from tadka.tools.aside import offer_to_put_back
from tadka.tools.decorator import WrappedTool, tool
from tadka.tools.jobs import start_job
from tadka.tools.known_files import showing_changes
from tadka.tools.results import replace_undecodable, reporting_os_errors

MAX_COMMAND = 131_072
"""The limit on a command's size in bytes, which is Linux's limit on one argument."""
END_BYTES = 2_000_000
"""How much of each end of the output is kept. Both ends together fit in an artifact."""
LIVE_BYTES = 200_000
LIVE_TAIL_BYTES = 14_000


@tool(name="bash", risk="exec")
async def _run_command(
    context: ToolContext,
    command: str,
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 120,
    background: bool = False,
    cwd: str = "",
    tty: bool = False,
    unsandboxed: bool = False,
) -> ToolOutput:
    """Run a bash command in the working folder, or in cwd, and get its output and exit code.

    Each call is a new shell with no stdin. Processes that it leaves running are ended. For files,
    prefer the file tools.

    Args:
        background: For a server or a long task: return at once, with no timeout. You are told
            when it ends.
        tty: For a REPL, a debugger or a prompt: run it as a job that you can type into.
        unsandboxed: Ask the user to run this one outside the sandbox.
    """
    workspace, title = context.workspace, _with_cd(command, cwd, context.workspace)
    if cwd:
        # The shell changes folder itself, since the folder may exist only in the sandbox.
        command = f"cd {shlex.quote(cwd)} || exit; {command}"
    if tty:
        cds = [_with_cd(":", cwd, workspace)] if cwd else []
        keyboard = Keyboard(title, context.sandbox, cds)
        work = partial(run_job, workspace, command, context.sandbox, terminal=keyboard.terminal)
        return await start_job(context, title, work, keyboard, 0 if background else timeout_seconds)
    if background:
        work = partial(run_job, workspace, command, context.sandbox)
        return await start_job(context, title, work)
    return await showing_changes(context, partial(run_to_end, context, command, timeout_seconds))


async def run_to_end(
    context: ToolContext, command: str, timeout_seconds: float, limit: str = "timeout_seconds"
) -> ToolOutput:
    """Run a command and wait for it. `limit` is the name of what sets its timeout."""
    workspace, output = context.workspace, _Output(context.output)
    with reporting_os_errors(f"run the command in {replace_undecodable(str(workspace.cwd))}"):
        try:
            async with asyncio.timeout(timeout_seconds) as timeout:
                with paused_for_questions(timeout, context.sandbox):
                    code = await workspace.run(command, output.add, context.sandbox)
        except TimeoutError:
            code = None
        finally:
            output.close()
    text = await output.text() + await offer_to_put_back(context)
    if code is None:
        note = f"[Timed out after {timeout_seconds:g} s. {limit} sets this limit.]"
    else:
        note = f"[Exit code {code}{', in the sandbox' if code and context.sandbox else ''}]"
    return ToolOutput(text + note, is_error=code != 0, exit_code=code)


def _prepare(args: dict[str, Any], context: ToolContext) -> Action:
    """Check the call, and show the gate a command in another folder as `cd FOLDER && COMMAND`."""
    values, workspace = _run_command.validate(args), context.workspace
    folder = workspace.resolve(values["cwd"]) if values["cwd"] else workspace.cwd
    cwd = "" if folder == workspace.cwd else str(folder)
    if (
        len(f"cd {shlex.quote(cwd)} || exit; {values['command']}".encode(errors="replace"))
        >= MAX_COMMAND
    ):
        raise ToolError(
            "The command is too long: 128 kB at most. Write it to a file, and run that."
        )
    if values["tty"] and "terminal" not in inspect.signature(workspace.run).parameters:
        raise ToolError("This workspace can't give a command a terminal. Leave out tty.")
    subject = _with_cd(values["command"], cwd, workspace)
    return replace(
        _run_command.prepare({**args, "cwd": cwd}, context),
        title=f"bash {subject}",
        subject=subject,
        mentions=(subject,),
        fits_sandbox=True,
        unsandboxed=values["unsandboxed"],
        parallel=not (values["background"] or values["tty"]),
    )


bash = WrappedTool(_run_command, _prepare)


def _with_cd(command: str, cwd: str, workspace: Workspace) -> str:
    """Return the command as one would write it to run it in `cwd`, which is resolved or empty."""
    if not cwd:
        return command
    name = cwd.removeprefix(f"{workspace.cwd}/")
    name = f"./{name}" if name.startswith(("-", "~", "$", "`")) else name
    return f"cd {shlex.quote(name)} && {command}"


async def run_job(
    workspace: Workspace,
    command: str,
    sandbox: Sandbox | None,
    put: Callable[[str], None],
    **options: Any,
) -> str:
    """Run a command as a job, passing its output to `put`, and return how it ended."""
    sandbox = replace(sandbox, is_job=True) if sandbox else None
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    code = await workspace.run(command, lambda data: put(decode(data)), sandbox, **options)
    return f"Exit code {code}"


class _Output:
    """Keeps the head and tail of a command's output, and shows a bounded part of it live."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._kept = bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        before = self._size
        self._size += len(data)
        self._kept += data
        if len(self._kept) > 3 * END_BYTES:
            del self._kept[END_BYTES:-END_BYTES]
        if before < LIVE_BYTES:
            self._show_bytes(data[: LIVE_BYTES - before])
        if before <= LIVE_BYTES < self._size:
            self._show("\n[The end of the output follows when the command ends.]\n")

    def close(self) -> None:
        """Show the tail that was held back: a cancelled call's result is what was shown."""
        held = max(0, self._size - LIVE_BYTES)
        if held > LIVE_TAIL_BYTES:
            self._decoder.reset()
            self._show(f"[{held - LIVE_TAIL_BYTES:,} bytes cut]\n")
        tail = bytes(self._kept[-min(held, LIVE_TAIL_BYTES) :]) if held else b""
        self._show_bytes(tail, final=True)

    async def text(self) -> str:
        """Return the kept output as a terminal shows it, with a final newline for a note."""
        if (cut := self._size - 2 * END_BYTES) > 0:
            self._kept[END_BYTES:-END_BYTES] = b"\n[Cut here.]\n"
        text = self._kept.decode(errors="replace")
        if not is_plain(text):
            text = await asyncio.to_thread(as_shown, text)
        if text and not text.endswith("\n"):
            text += "\n"
        return f"{text}[{cut:,} of {self._size:,} bytes were not kept.]\n" if cut > 0 else text

    def _show_bytes(self, data: bytes, final: bool = False) -> None:
        if text := self._decoder.decode(data, final):
            self._show(text)
