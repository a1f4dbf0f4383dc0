"""What each key does on the board, and which keys to list at the bottom."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from prompt_toolkit.filters import Condition, FilterOrBool
from prompt_toolkit.key_binding import KeyBindings, KeyBindingsBase

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.terminal.board import actions, inbox
from tadka_clients.terminal.board.app import Board
from tadka_clients.terminal.board.prompts import Prompts
from tadka_clients.terminal.frame import Hint
from tadka_clients.terminal.page import ALL_THE_WAY


@dataclass
class _RowKey:
    """A key that acts on the selected session."""

    key: str
    label: str
    act: Callable[[Json], None]
    why_not: Callable[[Json], str] = lambda _: ""


def _why_not_cancel(row: Json) -> str:
    return "This session is not in a run." if row["status"] == "idle" else ""


def _why_not_merge(row: Json) -> str:
    if "worktree" not in row:
        return "This session has no worktree: its changes are already in its folder."
    return "" if row["status"] == "idle" else "This session is in a run. Wait, or cancel it with c."


class Keys:
    """Binds the board's keys, and lists those that apply to what is on screen."""

    def __init__(self, board: Board, leaving: str) -> None:
        """`leaving` is the word for where `q` leads: "quit", or "back" to the conversation."""
        self.prompts = Prompts(board)
        self._board, self._leaving = board, leaving
        self._row_keys = [
            _RowKey("Enter", "open", lambda row: board.spawn(board.open_session(row))),
            _RowKey("p", "prompt", self.prompts.open),
            _RowKey("d", "diff", partial(actions.show_diff, board)),
            _RowKey("r", "review", partial(actions.review, board)),
            _RowKey("m", "merge", partial(actions.merge, board), _why_not_merge),
            _RowKey("x", "discard", partial(actions.discard, board), _why_not_merge),
            _RowKey("c", "cancel", partial(actions.cancel, board), _why_not_cancel),
        ]

    def hints(self) -> list[Hint]:
        """Return the keys to list for what is on screen."""
        board, row = self._board, self._board.overview.selection.row
        if board.sheet:
            return self._sheet_hints()
        if board.draft.label:
            elsewhere = "in the folder itself" if self.prompts.in_worktree else "in a worktree"
            send, tab = ("send", "queue") if self.prompts.row else ("start", elsewhere)
            pairs = ("Enter", send), ("Tab", tab), ("Ctrl-J", "new line"), ("Esc", "back")
            return [(key, label, True) for key, label in pairs]
        return [
            ("n", "new task", True),
            ("a", "answer", any(r["status"] == "waiting" for r in board.overview.selection.rows)),
            *((k.key, k.label, row is not None and not k.why_not(row)) for k in self._row_keys),
            ("q", self._leaving, True),
        ]

    def _sheet_hints(self) -> list[Hint]:
        board, hints = self._board, []
        if inbox.is_closed(board):
            hints.append(("Enter", "next question", True))
        elif board.draft.label:
            hints.append(("Enter", "keep it" if board.draft.label == "rule" else "send", True))
        elif (asked := board.answering.asked) and board.answering.is_armed():
            hints.append(("/".join(asked.keys), "choose", True))
        hints.append(("↑↓ PgUp PgDn", "scroll", True))
        if inbox.shown_question(board) and not inbox.is_closed(board):
            hints.append(("Tab", "skip", len(board.overview.questions) > 1))
        return [*hints, ("Esc", "back", True)]

    def bindings(self) -> KeyBindingsBase:
        board, keys = self._board, KeyBindings()
        on_sheet = Condition(lambda: board.sheet is not None)
        typing = Condition(lambda: bool(board.draft.label))
        # Alt and a key arrive together, as Esc and that key.
        alone = Condition(lambda: not board.screen.app.key_processor.input_queue)
        board.screen.app.key_processor.before_key_press += lambda _: board.dismiss_notice()

        def add(names: str, when: FilterOrBool, act: Callable[[], None]) -> None:
            for name in names.split():
                keys.add(name, eager=True, filter=when)(lambda _: act())

        on_rows = ~on_sheet & ~typing
        for each in self._row_keys:
            add(each.key.lower(), on_rows, partial(self._act_on_row, each))
        add("n", on_rows, self.prompts.open)
        add("a f4", on_rows, lambda: inbox.open_first(board, board.overview.selection.row))
        add("f2", ~typing & Condition(lambda: self._leaving == "back"), board.leave)

        moving = on_sheet | ~typing
        add("up", moving, lambda: self._move(-1))
        add("down", moving, lambda: self._move(1))
        add("pageup", moving, lambda: self._move(-self._page()))
        add("pagedown", moving, lambda: self._move(self._page()))
        add("k c-p", ~typing, lambda: self._move(-1))
        add("j c-n", ~typing, lambda: self._move(1))
        add("space", ~typing, lambda: self._move(self._page()))
        add("home g", ~typing, lambda: self._move(-ALL_THE_WAY))
        add("end G", ~typing, lambda: self._move(ALL_THE_WAY))

        add("enter", typing | on_sheet, self._on_enter)
        add("tab", typing | on_sheet, self._on_tab)
        add("escape", alone, partial(self._go_back, may_quit=False))
        add("c-c <sigint>", True, self._go_back)
        add("q c-d", ~typing, self._go_back)
        add("c-j", typing, partial(board.draft.buffer.newline, copy_margin=False))
        add("c-z", True, board.screen.app.suspend_to_background)
        keys.add("escape", "enter", filter=typing)(lambda _: board.draft.buffer.newline(False))
        keys.add("<bracketed-paste>", filter=typing)(lambda event: board.draft.paste(event.data))
        # Somebody who types words at a question is not choosing an option.
        keys.add("<any>", filter=~typing)(lambda _: board.answering.pause())
        return board.answering.add_keys(keys, lambda _: board.answering.pause())

    def _act_on_row(self, key: _RowKey) -> None:
        selection = self._board.overview.selection
        if not selection.row:
            return
        if not selection.is_settled:
            self._board.tell("The rows have just moved, so that key did nothing.")
        elif reason := key.why_not(selection.row):
            self._board.tell(reason)
        else:
            key.act(selection.row)

    def _page(self) -> int:
        return max(self._board.page_rows - 1, 1)

    def _move(self, steps: int) -> None:
        if self._board.sheet:
            self._board.sheet.scroll(steps)
        else:
            self._board.overview.selection.move(steps)

    def _on_enter(self) -> None:
        board = self._board
        if not board.sheet:
            self.prompts.submit("steer")
        elif inbox.is_closed(board):
            inbox.skip(board)
        elif board.draft.label:
            board.answering.answer_with_text()

    def _on_tab(self) -> None:
        board, prompts = self._board, self.prompts
        if board.sheet:
            if inbox.shown_question(board) and not board.draft.buffer.text:
                inbox.skip(board)
        elif prompts.row:
            prompts.submit("queue")
        else:
            prompts.in_worktree = not prompts.in_worktree

    def _go_back(self, *, may_quit: bool = True) -> None:
        board = self._board
        if board.draft.label in ("reason", "rule"):
            board.draft.restore()
        elif board.sheet:
            board.close_sheet()
        elif board.draft.label:
            self.prompts.close()
        elif may_quit or self._leaving == "back":
            board.leave()
        else:  # One Esc too many would send the next keys to the shell.
            board.tell("Press q to quit.")
