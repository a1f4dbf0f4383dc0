"""The `bash` tool."""

import asyncio
import codecs
from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from tadka.kernel.function import tool
from tadka.kernel.tool import ToolContext, ToolOutput
from tadka.tools.results import BODY_LIMIT, attempt, legible

HEAD_BYTES = 8_000
TAIL_BYTES = BODY_LIMIT - HEAD_BYTES
LIVE_BYTES = 200_000


@tool(risk="exec")
async def bash(
    context: ToolContext,
    command: str,
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 120,
) -> ToolOutput:
    """Run a bash command in the working folder, and get its output and exit code.

    Each call is a new shell with no stdin or terminal. Processes that it leaves running are
    ended. Long output is cut in the middle. For files, prefer read, edit, find and search.
    """
    output = _Output(context.output)
    with attempt(f"run the command in {legible(str(context.workspace.cwd))}"):
        try:
            async with asyncio.timeout(timeout_seconds):
                code = await context.workspace.run(command, output.add)
        except TimeoutError:
            note = f"[Timed out after {timeout_seconds:g} s. timeout_seconds sets this limit.]"
            return ToolOutput(output.text() + note, is_error=True)
        finally:
            output.close()
    return ToolOutput(f"{output.text()}[Exit code {code}]", is_error=code != 0)


class _Output:
    """Keeps the head and tail of a command's output, and shows a bounded part of it live."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._head = b""
        self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        before, room = self._size, HEAD_BYTES - len(self._head)
        self._size += len(data)
        self._head += data[:room]
        self._tail = (self._tail + data[room:][-TAIL_BYTES:])[-TAIL_BYTES:]
        if before < LIVE_BYTES:
            self._live(data[: LIVE_BYTES - before])
        if before <= LIVE_BYTES < self._size:
            self._show("\n[The end of the output follows when the command ends.]\n")

    def close(self) -> None:
        """Show the tail that was held back: a cancelled call's result is what was shown."""
        held = max(0, self._size - LIVE_BYTES)
        if held > TAIL_BYTES:
            self._decoder.reset()
            self._show(f"[{held - TAIL_BYTES:,} bytes cut]\n")
        self._live(self._tail[-held:] if held else b"", final=True)

    def text(self) -> str:
        """The output in whole lines, for a note to follow."""
        cut = self._size - len(self._head) - len(self._tail)
        gap = f"\n[{cut:,} of {self._size:,} bytes cut]\n".encode() if cut else b""
        text = (self._head + gap + self._tail).decode(errors="replace")
        return text if not text or text.endswith("\n") else f"{text}\n"

    def _live(self, data: bytes, final: bool = False) -> None:
        if text := self._decoder.decode(data, final):
            self._show(text)
