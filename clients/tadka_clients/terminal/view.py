"""The rows that are drawn in place: the open turn, a question, the input box and the status."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.dimension import Dimension
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor
from prompt_toolkit.widgets import SearchToolbar

from tadka_clients.terminal import status
from tadka_clients.terminal.lines import ACCENT, BOLD, DIM, Line, fitted, width
from tadka_clients.terminal.picker import Item, menu

if TYPE_CHECKING:
    from tadka_clients.terminal.app import Terminal

_MOST_LIVE_ROWS = 14


class View:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._above: list[Line] = []
        self._below: list[Line] = []
        buffer = terminal.draft.buffer
        search = SearchToolbar(ignore_case=True, backward_search_prompt="history: ")
        hint = ConditionalProcessor(
            AfterInput(self._hint), Condition(lambda: not buffer.text) & ~is_searching
        )
        self._box = Window(
            BufferControl(
                buffer, [hint], search_buffer_control=search.control, preview_search=True
            ),
            wrap_lines=True,
            get_line_prefix=self._prefix,
            dont_extend_height=True,
            height=lambda: Dimension(min=1, max=max(terminal.screen.size.rows // 3, 1)),
        )
        above, below = _rows(lambda: self._above), _rows(lambda: self._below)
        self.layout = Layout(HSplit([above, self._box, search, below]), self._box)

    def prepare(self) -> None:
        """Before each frame."""
        screen = self._terminal.screen
        room, size = screen.room(), screen.size
        self._below = [*self._under_box(room)][: max(size.rows - 3, 1)]
        box = self._box.preferred_height(size.columns, size.rows).preferred
        spare = max(size.rows - len(self._below) - box - 2, 1)
        self._above = self._over_box(room, spare)[-spare:]
        screen.begin_frame((self._above, box, len(self._below), is_searching()))

    def _over_box(self, room: int, spare: int) -> list[Line]:
        terminal = self._terminal
        session, transcript = terminal.session, terminal.transcript
        if asked := terminal.asked:
            armed, has_draft = terminal.answering.is_armed(), bool(terminal.draft.buffer.text)
            panel = asked.panel(room, terminal.screen.size.rows, armed=armed, has_draft=has_draft)
            return [*(() if terminal.draft.label else panel), *status.queued(session, room), []]
        under = [*status.agenda(session, room)]
        if session["status"] == "running" and not terminal.link.trouble:
            under.insert(0, status.working(transcript.activity, transcript.run_began, room))
        under = [[], *under, []] if under else [[]]
        most = max(min(_MOST_LIVE_ROWS, spare - len(under)), 1)
        return transcript.live()[-most:] + under

    def _under_box(self, room: int) -> list[Line]:
        terminal = self._terminal
        buffer, rule = terminal.draft.buffer, [(DIM, "─" * room)]
        if terminal.picker:
            return [rule, *terminal.picker.lines(buffer.text, room)]
        if (state := buffer.complete_state) and state.completions:
            items = [
                Item("", c.display_text, [(DIM, c.display_meta_text)]) for c in state.completions
            ]
            return [rule, *menu(items, state.complete_index or 0, room)]
        if terminal.flash:
            return [rule, fitted([(BOLD, terminal.flash)], room)]
        session = terminal.session | {"mode": terminal.modes.shown}
        return [rule, status.bar(session, terminal.context, terminal.link.trouble, room)]

    def _prefix(self, line: int, wraps: int) -> StyleAndTextTuples:
        mark = f"{self._terminal.draft.label} › ".lstrip()
        return [("", " " * width(mark))] if line or wraps else [(f"{BOLD} {ACCENT}", mark)]

    def _hint(self) -> StyleAndTextTuples:
        terminal = self._terminal
        if terminal.draft.label:
            hint = (
                "Type to narrow; Esc goes back" if terminal.picker else "Enter sends; Esc goes back"
            )
        elif terminal.link.trouble == "stopped":
            hint = "Anything you send starts the daemon"
        elif terminal.asked:
            hint = ""
        elif terminal.session["status"] != "idle":
            hint = "Enter steers, Tab queues"
        elif terminal.transcript.is_unfinished:
            hint = "Press Enter to go on, or type"
        else:
            hint = "Ask anything, or /help"
        return [*fitted([(DIM, hint)], terminal.screen.room() - len(terminal.draft.label) - 4)]


def _rows(lines: Callable[[], list[Line]]) -> Window:
    def text() -> StyleAndTextTuples:
        pieces: StyleAndTextTuples = [piece for line in lines() for piece in (*line, ("", "\n"))]
        return pieces[:-1]

    return Window(FormattedTextControl(text), height=lambda: len(lines()))
