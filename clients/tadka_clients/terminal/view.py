"""The rows that are drawn in place: the open turn, a question, the input box and the status."""

import asyncio

from prompt_toolkit.filters import is_searching
from prompt_toolkit.layout import HSplit, Layout
from prompt_toolkit.widgets import SearchToolbar

from tadka_clients.terminal import status
from tadka_clients.terminal.app import Terminal
from tadka_clients.terminal.lines import Line, clip
from tadka_clients.terminal.picker import Item, menu
from tadka_clients.terminal.styles import BOLD, DIM
from tadka_clients.terminal.windows import input_box, rows_window

_MAX_LIVE_ROWS = 14
_TICK_SECONDS = 0.1


class View:
    def __init__(self, terminal: Terminal) -> None:
        self._screen, self._follower = terminal.screen, terminal.follower
        self._draft, self._answers, self._modes = terminal.draft, terminal.answers, terminal.modes
        self._timer: asyncio.TimerHandle | None = None
        self._above: list[Line] = []
        self._below: list[Line] = []
        search = SearchToolbar(ignore_case=True, backward_search_prompt="history: ")
        self._box = input_box(terminal.draft, terminal.screen, self._hint, search.control)
        above, below = rows_window(lambda: self._above), rows_window(lambda: self._below)
        self.layout = Layout(HSplit([above, self._box, search, below]), self._box)

    def prepare_frame(self) -> None:
        """Work out the rows above and below the input box, and print what is final."""
        self._answers.update()
        room, size = self._screen.room(), self._screen.size
        self._below = self._under_box(room)[: max(size.rows - 3, 1)]
        box = self._box.preferred_height(size.columns, size.rows).preferred
        spare = max(size.rows - len(self._below) - box - 2, 1)
        self._above = self._over_box(room, spare)[-spare:]
        self._screen.begin_frame((self._above, box, len(self._below), is_searching()))
        self._schedule_frame()

    def _schedule_frame(self) -> None:
        """Set a timer only while something moves, so that an idle terminal costs nothing."""
        follower, wait = self._follower, self._answers.seconds_until_armed()
        has_spinner = follower.transcript.calls and not self._answers.asked
        moves = has_spinner or follower.session["status"] == "running"
        if self._timer:
            self._timer.cancel()
        if (wait or moves) and not follower.daemon.trouble:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(wait or _TICK_SECONDS, self._screen.redraw)

    def _over_box(self, room: int, spare: int) -> list[Line]:
        session, transcript = self._follower.session, self._follower.transcript
        if asked := self._answers.asked:
            armed, has_draft = self._answers.is_armed(), bool(self._draft.buffer.text)
            panel = asked.panel(room, self._screen.size.rows, armed=armed, has_draft=has_draft)
            return [*(() if self._draft.label else panel), *status.queued(session, room), []]
        under = [*status.agenda(session, room)]
        if session["status"] == "running" and not self._follower.daemon.trouble:
            under.insert(0, status.working(transcript.activity, transcript.run_began, room))
        under = [[], *under, []] if under else [[]]
        most = max(min(_MAX_LIVE_ROWS, spare - len(under)), 1)
        return transcript.live()[-most:] + under

    def _under_box(self, room: int) -> list[Line]:
        follower, buffer, rule = self._follower, self._draft.buffer, [(DIM, "─" * room)]
        if self._draft.picker:
            return [rule, *self._draft.picker.lines(buffer.text, room)]
        if (state := buffer.complete_state) and state.completions:
            offered = state.completions
            items = [Item("", c.display_text, [(DIM, c.display_meta_text)]) for c in offered]
            return [rule, *menu(items, state.complete_index or 0, room)]
        if self._screen.flashed:
            return [rule, clip([(BOLD, self._screen.flashed)], room)]
        session = follower.session | {"mode": self._modes.shown}
        state_parts = status.state_parts(session, follower.context, follower.daemon.trouble)
        work_parts = status.work_parts(session, follower.transcript.passed, follower.others_waiting)
        return [rule, *status.bar(state_parts, work_parts, room)]

    def _hint(self) -> str:
        follower, draft = self._follower, self._draft
        if draft.label == "rule":
            hint = "Enter keeps the offered rule"
        elif draft.label:
            hint = "Type to narrow; Esc goes back" if draft.picker else "Enter sends; Esc goes back"
        elif follower.daemon.trouble == "stopped":
            hint = "Anything you send starts the daemon"
        elif self._answers.asked:
            hint = ""
        elif follower.is_busy:
            hint = "Enter steers, Tab queues"
        elif follower.transcript.is_unfinished:
            hint = "Press Enter to go on, or type"
        else:
            hint = "Ask anything, or /help"
        return hint
