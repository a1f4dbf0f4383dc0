"""The board's screen: a heading, the rows or a sheet, the input box and the keys."""

import asyncio
from collections.abc import Iterator

from prompt_toolkit.filters import Condition
from prompt_toolkit.layout import ConditionalContainer, HSplit, Layout

from tadka_clients.terminal import frame
from tadka_clients.terminal.board import inbox
from tadka_clients.terminal.board.app import Board
from tadka_clients.terminal.board.keys import Keys
from tadka_clients.terminal.board.sheet import Sheet
from tadka_clients.terminal.board.table import Table, summary
from tadka_clients.terminal.lines import Line, clip, paragraph, safe
from tadka_clients.terminal.status import ago, short_path, started_in
from tadka_clients.terminal.styles import BAD, BOLD, DIM, NOTICE
from tadka_clients.terminal.windows import input_box, rows_window
from tadka_protocol.board import EMPTY, STOPPED_SHORT
from tadka_protocol.text import one_line

_HOW_TO_START = (
    "Press n and type a task. In a git repository it gets a worktree of its own, so you can start "
    "several at once. Sessions that you start anywhere else show here too."
)
_TROUBLES = {
    "stopped": "The daemon was stopped. Anything you do starts it again.",
    "reconnecting": "Reconnecting to the daemon…",
}
_CLOSED = "This question was answered elsewhere, or withdrawn."
_INDENT: Line = [("", "  ")]


class View:
    """Lays out each frame from the board's state."""

    def __init__(self, board: Board, keys: Keys) -> None:
        self._board, self._keys = board, keys
        self._timer: asyncio.TimerHandle | None = None
        self._above: list[Line] = []
        self._below: list[Line] = []
        self._box = input_box(board.draft, board.screen, self._hint)
        self._main = rows_window(lambda: self._above)
        box = ConditionalContainer(self._box, Condition(lambda: bool(board.draft.label)))
        self.layout = Layout(HSplit([self._main, box, rows_window(lambda: self._below)]))

    def focus(self) -> None:
        self.layout.focus(self._box if self._board.draft.label else self._main)

    def prepare_frame(self) -> None:
        """Work out the rows above and below the input box, which together fill the screen."""
        board, room, size = self._board, self._board.screen.room(), self._board.screen.size
        self.focus()
        box = self._box.preferred_height(size.columns, size.rows).preferred
        spare = size.rows - (box if board.draft.label else 0)
        self._below = [*frame.key_lines(self._keys.hints(), room)][: spare // 4]
        spare -= len(self._below)
        notice = [*self._notice(room)][: spare // 3]
        if board.sheet:
            self._above = self._sheet(board.sheet, room, spare, notice)[:spare]
        else:
            self._above = self._rows(room, spare, notice)[:spare]
        board.screen.begin_frame()
        if self._timer:
            self._timer.cancel()
        if wait := board.answering.seconds_until_armed():
            self._timer = asyncio.get_running_loop().call_later(wait, board.screen.redraw)

    def _rows(self, room: int, height: int, notice: list[Line]) -> list[Line]:
        overview, selection = self._board.overview, self._board.overview.selection
        scope = short_path(overview.cwd) if overview.cwd else ""
        heading = frame.heading("Board", summary(selection.rows), scope, room)
        footer = notice or [*self._details(room)][: height // 4]
        if self._board.draft.label:
            footer = [*notice, *paragraph(self._keys.prompts.describe(), room, DIM)][: height // 3]
        space, position = max(height - len(footer) - 3, 1), ""
        if selection.rows:
            table = Table(selection.rows, room)
            self._board.page_rows = max((space - 1) // table.lines_per_row, 1)
            body, visible = [table.headings()], selection.visible(self._board.page_rows)
            for index in visible:
                body += table.row(index, is_selected=index == selection.index)
            if len(visible) < len(selection.rows):
                position = f"{visible.start + 1}-{visible.stop} of {len(selection.rows):,}"
        elif overview.loaded.is_set():
            body = [*paragraph(f"{EMPTY}\n\n{_HOW_TO_START}", min(room, 76), "", _INDENT)]
        else:
            body = [[*_INDENT, (DIM, "One moment…")]]
        return [heading, [], *frame.padded(body, space), frame.rule(position, DIM, room), *footer]

    def _details(self, room: int) -> Iterator[Line]:
        """Yield what the selected session's row has no room for: all of an error, and its place."""
        if not (row := self._board.overview.selection.row):
            return
        if row["state"] in STOPPED_SHORT and row["step"]:
            yield from paragraph(row["step"], room, BAD)
        facts = row["sessionId"], ago(row["updatedAt"]), row["model"], short_path(started_in(row))
        yield clip([(DIM, safe(one_line(" · ".join(filter(None, facts)), 400)))], room)

    def _sheet(self, sheet: Sheet, room: int, height: int, notice: list[Line]) -> list[Line]:
        board, session = self._board, sheet.session
        title: Line = [("", safe(one_line(session.get("title", ""), 200)))]
        place = session.get("branch") or short_path(session.get("cwd", ""))
        name, options = sheet.name, list[Line]()
        ids = [each["id"] for each in board.overview.questions]
        if (question := inbox.shown_question(board)) and question["id"] in ids:
            name += f" {ids.index(question['id']) + 1} of {len(ids)}"
        if inbox.is_closed(board):
            options = [*paragraph(_CLOSED, room, f"{BOLD} {NOTICE}")]
        elif asked := board.answering.asked:
            armed = asked.takes_text or board.answering.is_armed()
            options = [*asked.option_lines(room, armed=armed)]
        # Options that would crowd out the question scroll with it.
        fixed, last = (options, []) if len(options) <= height // 2 else ([], [[], *options])
        board.page_rows = space = max(height - len(fixed) - len(notice) - 3, 1)
        body, position = sheet.visible(room, space, last)
        if fixed and len(body) < space:  # A short question keeps its options right below it.
            body, space, fixed = [*body, [], *fixed], space + len(fixed), []
        rule = frame.rule(position, BOLD, room)
        heading = frame.heading(name, title, safe(one_line(place, 200)), room)
        return [heading, [], *frame.padded(body, space), rule, *fixed, *notice]

    def _notice(self, room: int) -> Iterator[Line]:
        style, text = self._board.notice
        if trouble := self._board.overview.daemon.trouble:
            yield from paragraph(_TROUBLES[trouble], room, BAD)
        if text:
            yield from paragraph(text, room, style)

    def _hint(self) -> str:
        asked, row = self._board.answering.asked, self._keys.prompts.row
        match self._board.draft.label:
            case "answer":
                return "A number, or your own answer" if asked and asked.options else "Your answer"
            case "reason":
                return "What the model should do instead"
            case "rule":
                return "Enter keeps the offered rule"
            case "prompt" if row and row["state"] in STOPPED_SHORT:
                return "Press Enter to go on, or type"
            case "prompt":
                return "A prompt, or a command such as /commit"
        return "What should the agent do?"
