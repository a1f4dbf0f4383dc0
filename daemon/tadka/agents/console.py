"""`ConsoleHost`: a host that prints progress and asks on the terminal."""

import asyncio
import os
import sys
import termios
from typing import TextIO

from tadka_protocol import events as e
from tadka_protocol.questions import detail_lines
from tadka_protocol.text import harmless, one_line

_KEYS = {"once": "y", "session": "s", "always": "a", "deny": "n"}


class ConsoleHost:
    """Prints progress on stderr and asks on the terminal. With no terminal, it is unattended."""

    def __init__(self, file: TextIO | None = None) -> None:
        self._file = file
        self._open_line = False
        self._asking: dict[asyncio.AbstractEventLoop, asyncio.Lock] = {}
        self._held: list[e.Event] | None = None
        """The events that are held back while a question is on the screen."""

    @property
    def attended(self) -> bool:
        return os.isatty(0)

    def emit(self, event: e.Event) -> None:
        if self._held is not None:
            if not isinstance(event, e.Delta):
                self._held.append(event)
            return
        pad = "  " if event.root_session_id else ""
        match event:
            case e.Delta(kind="text") if not pad:
                self._write(event.text)
            case e.ToolStarted():
                self._line(f"{pad}• {one_line(event.title, 160)}")
            case e.ToolFinished(is_error=True):
                name = one_line(event.title or event.tool, 160)
                self._line(f"{pad}✗ {name}: {one_line(event.text, 300)}")
            case e.Retry():
                self._line(f"{pad}Trying again in {event.wait_seconds:.1f} s: {event.reason}")
            case e.Checked():
                self._line(pad + event.summary)
            case e.Info():
                self._line(pad + event.text)
            case e.Task():
                self._line(pad + event.line)
            case e.Compacted():
                self._line(f"{pad}Compacted {event.dropped} messages.")
            case e.RunFinished() if not pad:
                self._line(event.error.message if event.error else "")

    async def ask(self, question: e.Question) -> e.Answer:
        loop = asyncio.get_running_loop()
        self._asking = {loop: self._asking.get(loop) or asyncio.Lock()}
        async with self._asking[loop]:
            self._held = []
            try:
                return await self._ask_on_terminal(question)
            finally:
                held, self._held = self._held, None
                for event in held:
                    self.emit(event)

    async def _ask_on_terminal(self, question: e.Question) -> e.Answer:
        options = {_KEYS.get(o.id, str(n)): o for n, o in enumerate(question.options, 1)}
        body = "\n".join(detail_lines(question.model_dump()))
        who = f"{question.agent} asks: " if question.agent else ""
        self._line(f"? {who}{question.title}\n{body}".rstrip().replace("\n", "\n│ "))
        self._line("\n".join(f"  [{key}] {one_line(o.label, 200)}" for key, o in options.items()))
        termios.tcflush(0, termios.TCIFLUSH)  # What was typed ahead answers nothing.
        while True:
            self._write("> ")
            line = await _read_line()
            self._open_line = False
            key, _, words = line.strip().partition(" ")
            option = options.get(key.lower())
            if option and (option.id == "deny" or not words):
                return e.Answer(option=option.id, text=words or None)
            if question.kind == "ask" and (line.strip() or not line):
                return e.Answer(text=line.strip() or "(no answer)")
            if not line:
                return e.Answer(option="deny")

    def _line(self, text: str) -> None:
        start = "\n" if self._open_line else ""
        self._write(f"{start}{text}\n" if text else start)

    def _write(self, text: str) -> None:
        if text:
            print(harmless(text), end="", file=self._file or sys.stderr, flush=True)
            self._open_line = not text.endswith("\n")


async def _read_line() -> str:
    """Read a line from the terminal, without a thread, since a cancel could not stop one."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(0, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(0)
    return os.read(0, 65536).decode(errors="replace")
