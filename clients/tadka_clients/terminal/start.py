"""Putting the conversation and the board together, and letting them take turns on the terminal."""

import asyncio
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from prompt_toolkit.application import get_app_session

from tadka_clients.connection.asynchronous import AsyncConnection
from tadka_clients.connection.blocking import Connection
from tadka_clients.connection.jsonrpc import Json
from tadka_clients.errors import ClientError
from tadka_clients.terminal.status import started_in
from tadka_clients.terminal.styles import BAD

if TYPE_CHECKING:  # Each is imported when it is first shown, so that the other starts sooner.
    from tadka_clients.terminal.app import Terminal
    from tadka_clients.terminal.board.app import Board, OpenSession

_PASSED_TO_TASKS = ("model", "provider", "agent", "mode", "effort", "allow", "deny", "addDirs")


def start(
    daemon: Connection,
    session: Json,
    options: Json,
    *,
    is_new: bool = False,
    first: str = "",
    attachments: list[Json] | None = None,
) -> tuple[Json, list[str]]:
    """Run until the user leaves. Return the last session, and the ids of those created here."""

    async def run() -> tuple[Json, list[str]]:
        terminal, board = _new_terminal(session, options, is_new=is_new), None
        with daemon:  # This connection keeps the session open until the next one is made.
            terminal.begin(await AsyncConnection.open(os.environ), first, attachments)
        follower = terminal.follower
        with _holding_terminal():
            place = await terminal.screen.show()
            while place:
                task = {name: follower.session.get(name) for name in _PASSED_TO_TASKS}
                task["cwd"] = started_in(follower.session)
                try:
                    board = board or await _new_board(None, options, terminal.open, "back")
                except ClientError as error:
                    follower.note(str(error), BAD)
                else:
                    board.task_settings = task
                    board.is_inbox_only = place == "inbox"
                    await _show_board(board, place)
                place = await terminal.come_back()
        _close(terminal, board)
        return follower.session, follower.created

    return asyncio.run(run())


def start_board(daemon: Connection, cwd: str | None, task: Json, options: Json) -> list[str]:
    """Run the board until the user leaves. Return the ids of the sessions that `/reset` made.

    Args:
        cwd: A folder of the only project to show, or None for all.
        task: The settings of each task that is started, as `session/new` takes them, and `until`.
        options: What to send with every prompt.
    """

    async def run() -> list[str]:
        terminal: Terminal | None = None

        async def open_session(session_id: str) -> None:
            nonlocal terminal
            if terminal:
                await terminal.open(session_id)
                return
            session = await board.request("session/get", {"sessionId": session_id})
            connection = await AsyncConnection.open(os.environ)
            terminal = _new_terminal(session, options, is_new=False)
            terminal.begin(connection)

        with daemon:
            board = await _new_board(cwd, options, open_session, "quit")
        board.task_settings = task
        with _holding_terminal():
            place = None
            while await _show_board(board, place) and terminal:
                try:
                    place = await terminal.come_back()
                except ClientError as error:
                    place = None
                    board.tell(str(error), BAD)
        _close(terminal, board)
        return terminal.follower.created if terminal else []

    return asyncio.run(run())


def _new_terminal(session: Json, options: Json, *, is_new: bool) -> "Terminal":
    from tadka_clients.terminal import keys
    from tadka_clients.terminal.app import Terminal
    from tadka_clients.terminal.view import View

    terminal = Terminal(session, options, is_new=is_new)
    view, app = View(terminal), terminal.screen.app
    app.layout, app.key_bindings = view.layout, keys.bindings(terminal)
    app.before_render += lambda _: view.prepare_frame()
    return terminal


async def _new_board(
    cwd: str | None, options: Json, open_session: "OpenSession", leaving: str
) -> "Board":
    from tadka_clients.terminal.board.app import Board
    from tadka_clients.terminal.board.keys import Keys
    from tadka_clients.terminal.board.view import View

    board = Board(await AsyncConnection.open(os.environ), cwd, options, open_session)
    keys, app = Keys(board, leaving), board.screen.app
    view = View(board, keys)
    app.layout, app.key_bindings = view.layout, keys.bindings()
    app.before_render += lambda _: view.prepare_frame()
    app.key_processor.after_key_press += lambda _: view.focus()
    return board


async def _show_board(board: "Board", place: str | None) -> bool:
    from tadka_clients.terminal.board import inbox

    if place == "inbox":
        inbox.open_first(board)
    return await board.show()


@contextmanager
def _holding_terminal() -> Iterator[None]:
    """Keep keys from echoing between two screens. End quietly at a signal or a closed terminal."""
    task = asyncio.current_task()
    assert task is not None
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError, EOFError), get_app_session().input.raw_mode():
        yield


def _close(terminal: "Terminal | None", board: "Board | None") -> None:
    if terminal:
        terminal.follower.cancel_tasks()
    if board:
        board.cancel_tasks()
