"""Finished lines go to the terminal's own scrollback, above a few rows that are drawn in place.

prompt-toolkit would leave raw mode to print, and loses its place when the terminal rewraps its
rows. This file holds every use of its private names, which is why its major version is pinned.
"""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Iterable

from prompt_toolkit.application import Application
from prompt_toolkit.cursor_shapes import ModalCursorShapeConfig
from prompt_toolkit.data_structures import Point, Size
from prompt_toolkit.enums import EditingMode
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style

from tadka_clients.terminal.lines import Line
from tadka_clients.terminal.links import linked

_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"
_COVERED = "covered"
_STYLES = Style([])
_SLICE_SECONDS = 0.004
"""How long printing may go on before key presses get their turn."""


class Output(Vt100_Output):
    def erase_down(self) -> None:
        """Erase from column 2. Erasing from the top left makes tmux fill its scrollback."""
        self.write_raw("\r\x1b[2K\x1b[C\x1b[J\r")

    def flush(self) -> None:
        """Send each write as one frame, so that a terminal with frames never shows half of one."""
        if self._buffer:
            self._buffer = [_BEGIN_FRAME, *self._buffer, _END_FRAME]
        super().flush()


class Display:
    """Owns a prompt-toolkit application, whose layout and keys are set from outside."""

    def __init__(self, *, full_screen: bool) -> None:
        pty = Vt100_Output.from_pty(sys.stdout)
        self._output = Output(sys.stdout, pty.get_size, pty.term, enable_cpr=False)
        no_colour = os.environ.get("NO_COLOR")
        self.app: Application[str | None] = Application(
            output=self._output,
            full_screen=full_screen,
            color_depth=ColorDepth.MONOCHROME if no_colour else ColorDepth.ANSI_COLORS_ONLY,
            include_default_pygments_style=False,
            erase_when_done=True,
            min_redraw_interval=1 / 60,
            max_render_postpone_time=0,
            terminal_size_polling_interval=None,
        )
        self.app.ttimeoutlen = 0.05
        self.app._on_resize = self.app.invalidate  # type: ignore[method-assign]
        self.error: BaseException | None = None
        """An error that came while this was not shown. The next `show` raises it."""
        self.on_uncovered: Callable[[], None] = lambda: None
        self._covers: list[Display] = []

    async def show(self) -> str | None:
        """Draw and take keys until the user leaves. Return what they left for, if anything."""
        while True:
            while self._covers:
                await self._covers[0].show()
                del self._covers[0]
                self.on_uncovered()
            error, self.error = self.error, None
            if error:
                raise error
            place = await self.app.run_async(set_exception_handler=False)
            if place != _COVERED:
                return place

    def cover(self, other: "Display") -> None:
        """Show another display in place of this one, which returns when the user leaves that."""
        self._covers.append(other)
        self.leave_for(_COVERED)

    def leave_for(self, place: str | None) -> None:
        if self.app.is_running and not self.app.is_done:
            self.app.exit(result=place)

    def exit(self, error: BaseException | None = None) -> None:
        if not error:
            self.leave_for(None)
        elif self.app.is_running and not self.app.is_done:
            self.app.exit(exception=error)
        else:
            self.error = error

    def redraw(self) -> None:
        (self._covers[0] if self._covers else self).app.invalidate()

    def ring(self) -> None:
        self._output.bell()

    @property
    def size(self) -> Size:
        return self.app.output.get_size()

    def room(self) -> int:
        """Return the usable width: one less than the columns, as a full row can wrap by itself."""
        return max(self.size.columns - 1, 10)


class FullScreen(Display):
    """Draws on the terminal's alternate screen, which leaves the scrollback as it is."""

    def __init__(self) -> None:
        super().__init__(full_screen=True)

    def begin_frame(self) -> None:
        """After a resize, start from the top left, since the terminal may have moved the cursor."""
        renderer = self.app.renderer
        if renderer._last_size not in (None, self.size):
            self._output.cursor_goto(1, 1)
            renderer._cursor_pos, renderer._last_screen = Point(0, 0), None


class Screen(Display):
    """Prints to the scrollback. What is printed under a full screen waits until that closes."""

    def __init__(self) -> None:
        super().__init__(full_screen=False)
        self.flashed = ""
        self.folder = ""
        """The folder whose files become links where printed text names them."""
        self._unprinted: list[Line] = []
        self._drawn: object = None
        self._codes: dict[str, str] = {}
        self._yielded_at = 0.0

    def print(self, lines: Iterable[Line]) -> None:
        """Add lines to the scrollback. They appear with the next frame."""
        self._unprinted += lines
        self.redraw()

    async def print_in_slices(self, lines: Iterable[Line]) -> None:
        """Print lines that may be slow to produce, pausing so that keys are still handled."""
        for line in lines:
            self._unprinted.append(line)
            await self._pause_if_due()
        self.redraw()
        await self._pause_if_due()

    async def _pause_if_due(self) -> None:
        if time.monotonic() - self._yielded_at > _SLICE_SECONDS:
            self.redraw()
            await asyncio.sleep(0.0002)
            self._yielded_at = time.monotonic()

    def flash(self, text: str) -> None:
        """Show a text in place of the status bar for two seconds."""

        def end() -> None:
            if self.flashed == text:
                self.flashed = ""
            self.redraw()

        self.flashed = text
        self.redraw()
        asyncio.get_running_loop().call_later(2, end)

    def use_vi_keys(self, is_vi: bool) -> None:
        self.app.editing_mode = EditingMode.VI if is_vi else EditingMode.EMACS
        if is_vi:
            self.app.cursor = ModalCursorShapeConfig()

    def clear(self) -> None:
        self.app.renderer.clear()

    def begin_frame(self, shape: object) -> None:
        """Print the final lines. A change of `shape` means the live rows must be drawn afresh."""
        renderer, out = self.app.renderer, self.app.output
        resized = renderer._last_size not in (None, self.size)
        if not (self._unprinted or resized or shape != self._drawn):
            return
        out.hide_cursor()
        out.cursor_up(self._rows_above_cursor() if resized else renderer._cursor_pos.y)
        out.erase_down()
        for line in self._unprinted:
            out.write_raw("".join(self._styled(style, text) for style, text in line) + "\r\n")
        renderer._cursor_pos, renderer._last_screen = Point(0, 0), None
        self._unprinted, self._drawn = [], shape

    def _rows_above_cursor(self) -> int:
        """Count the live rows above the cursor, after the terminal has rewrapped them."""
        renderer, columns = self.app.renderer, self.size.columns
        if (last := renderer._last_screen) is None:
            return 0
        rows = (last.data_buffer[y].items() for y in range(renderer._cursor_pos.y))
        ends = (max((x for x, cell in row if cell.char != " "), default=0) for row in rows)
        return sum(end // columns + 1 for end in ends) + renderer._cursor_pos.x // columns

    def _styled(self, style: str, text: str) -> str:
        if self.folder and self._output.term != "linux":  # Linux's console would print the links.
            text = linked(text, self.folder)
        if not (style.strip() and text):
            return text
        if style not in self._codes:
            attributes = _STYLES.get_attrs_for_style_str(style)
            self._codes[style] = self._output._escape_code_caches[self.app.color_depth][attributes]
        return f"{self._codes[style]}{text}\x1b[0m"
