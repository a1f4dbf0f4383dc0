"""The board's input box: a prompt that starts a new task, or one for a session on the board."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.errors import ClientError, Disconnected, RequestError
from tadka_clients.slash import is_free_text
from tadka_clients.terminal.board import actions
from tadka_clients.terminal.board.app import Board
from tadka_clients.terminal.status import short_path
from tadka_clients.terminal.styles import DIM
from tadka_protocol.address import records
from tadka_protocol.board import STOPPED_SHORT
from tadka_protocol.text import one_line


class Prompts:
    """Sends what is typed in the input box, and keeps any text that was not sent."""

    def __init__(self, board: Board) -> None:
        self.row: Json | None = None
        """The session that the box was opened for, or None for a new task."""
        self.in_worktree = False
        self._board, self._draft = board, board.draft
        self._unsent: dict[str, str] = {}
        """Text that was set aside or refused, by the id of its session. A new task's id is ""."""

    def open(self, row: Json | None = None) -> None:
        settings = self._board.task_settings
        self.row = row
        self.in_worktree = settings.get("worktree") is not False and _in_repository(settings["cwd"])
        self._draft.lend("prompt" if row else "task")
        self._draft.buffer.insert_text(self._unsent.pop(_id_of(row), ""))

    def close(self) -> None:
        """Close the box, and keep its text for the next time."""
        self._keep(self.row, self._draft.buffer.text)
        self._draft.restore()

    def describe(self) -> str:
        """Say where the text in the box will go."""
        if self.row:
            return f"To {one_line(self.row['title'], 200)}"
        settings = self._board.task_settings
        where = "a new worktree of " if self.in_worktree else ""
        given = [settings.get("mode"), settings.get("model")]
        given += [f"until {one_line(until, 40)}"] if (until := settings.get("until")) else []
        return " · ".join([f"In {where}{short_path(settings['cwd'])}", *filter(None, given)])

    def submit(self, delivery: str) -> None:
        board, row, typed = self._board, self.row, self._draft.buffer.text
        if not (typed.strip() or (row and row["state"] in STOPPED_SHORT)):
            return
        if is_free_text(typed):
            self._draft.restore()
            board.tell("Sending…" if row else "Starting…", DIM)
            board.spawn(self._send_or_keep(row, typed, delivery, in_worktree=self.in_worktree))
        elif row:
            line = self._draft.expand(typed)
            actions.run_command(board, row, f"/shell {line[1:]}" if line[0] == "!" else line)
        else:
            board.tell("A task starts with a prompt. To send this as one, put a space first.")

    async def _send_or_keep(
        self, row: Json | None, typed: str, delivery: str, *, in_worktree: bool
    ) -> None:
        try:
            if row:
                await self._send(row, typed, delivery)
                self._board.tell(f"Sent to {one_line(row['title'], 60)}")
            else:
                await self._start(typed, in_worktree=in_worktree)
        except ClientError as error:
            self._keep(row, typed)
            again = f"Your text is kept: press {'p' if row else 'n'}."
            raise ClientError(f"{error} {again}" if typed else str(error)) from None

    async def _start(self, typed: str, *, in_worktree: bool) -> None:
        board, settings = self._board, dict(self._board.task_settings)
        until = settings.pop("until", None)
        # A session that is not recorded lasts only while a client is attached.
        settings |= {"attach": not records(os.environ), "deltas": False}
        settings["worktree"] = in_worktree or None
        created = await board.overview.daemon.request("session/new", settings)
        try:
            if until:
                await board.request("session/configure", created, until=until)
            await self._send(created, typed, "queue")
        except RequestError:
            with suppress(ClientError):  # The first error is the one to show.
                await board.request("session/delete", created)
            raise
        where = f" on {created['worktree']['branch']}" if "worktree" in created else ""
        board.tell("\n".join([f"Started{where}.", *created.get("notes", ())]))

    async def _send(self, session: Json, typed: str, delivery: str) -> None:
        params = self._board.options | {"delivery": delivery, "promptId": uuid.uuid4().hex}
        params |= {"text": self._draft.expand(typed), "typed": typed if "@" in typed else None}
        try:
            await self._board.request("session/prompt", session, **params)
        except Disconnected:  # The prompt's id keeps it from starting twice.
            await self._board.request("session/prompt", session, **params)

    def _keep(self, row: Json | None, typed: str) -> None:
        earlier = self._unsent.get(_id_of(row), "")
        self._unsent[_id_of(row)] = "\n".join(filter(None, [earlier, typed]))


def _id_of(row: Json | None) -> str:
    return str(row["sessionId"]) if row else ""


def _in_repository(folder: str) -> bool:
    return any(os.path.exists(each / ".git") for each in (Path(folder), *Path(folder).parents))
