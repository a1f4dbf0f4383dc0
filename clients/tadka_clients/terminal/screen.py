"""Finished lines go to the terminal's own scrollback, above a few rows that are drawn in place.

prompt-toolkit would leave raw mode to print, and loses its place when the terminal rewraps its
rows. This file holds every use of its private names, which is why its major version is pinned.
"""

import sys
from collections.abc import Iterable
from typing import Any

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Point, Size
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style

from tadka_clients.terminal.lines import Line

_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"
_STYLES = Style([])


class Output(Vt100_Output):
    def erase_down(self) -> None:
        """Not from the first column: at the top left, tmux would copy it all to the scrollback."""
        self.write_raw("\r\x1b[2K\x1b[C\x1b[J\r")

    def flush(self) -> None:
        """Each write is one frame, so that terminals which know of those never show half."""
        if self._buffer:
            self._buffer = [_BEGIN_FRAME, *self._buffer, _END_FRAME]
        super().flush()


def output() -> Output:
    usual = Vt100_Output.from_pty(sys.stdout)
    return Output(sys.stdout, usual.get_size, usual.term, enable_cpr=False)


class Screen:
    def __init__(self, app: Application[Any]) -> None:
        self._app = app
        self._unprinted: list[Line] = []
        self._drawn: object = None
        self._codes: dict[str, str] = {}
        app._on_resize = app.invalidate  # type: ignore[method-assign]

    @property
    def size(self) -> Size:
        return self._app.output.get_size()

    def room(self) -> int:
        """One less than its columns: a row that is full can wrap by itself."""
        return max(self.size.columns - 1, 10)

    def print(self, lines: Iterable[Line]) -> None:
        """They appear with the next frame."""
        self._unprinted += lines
        self._app.invalidate()

    def clear(self) -> None:
        self._app.renderer.clear()

    def begin_frame(self, shape: object) -> None:
        """Print what is final. `shape` stands for the rows around the draft, and their number."""
        renderer, out = self._app.renderer, self._app.output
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
        """Once the terminal has rewrapped them."""
        renderer, columns = self._app.renderer, self.size.columns
        if (last := renderer._last_screen) is None:
            return 0
        rows = (last.data_buffer[y].items() for y in range(renderer._cursor_pos.y))
        ends = (max((x for x, cell in row if cell.char != " "), default=0) for row in rows)
        return sum(end // columns + 1 for end in ends) + renderer._cursor_pos.x // columns

    def _styled(self, style: str, text: str) -> str:
        if not (style.strip() and text):
            return text
        if style not in self._codes:
            out = self._app.output
            assert isinstance(out, Output)
            attributes = _STYLES.get_attrs_for_style_str(style)
            self._codes[style] = out._escape_code_caches[self._app.color_depth][attributes]
        return f"{self._codes[style]}{text}\x1b[0m"
