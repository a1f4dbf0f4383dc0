"""The board's parts: what is on its screen, and the requests that are under way."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress

from tadka_clients.connection.asynchronous import AsyncConnection
from tadka_clients.connection.jsonrpc import Json
from tadka_clients.errors import ClientError
from tadka_clients.terminal.answering import Answering
from tadka_clients.terminal.board.overview import Overview
from tadka_clients.terminal.board.sheet import Sheet
from tadka_clients.terminal.code import diff_lines
from tadka_clients.terminal.draft import Draft
from tadka_clients.terminal.lines import Line
from tadka_clients.terminal.screen import FullScreen
from tadka_clients.terminal.styles import BAD, DIM

OpenSession = Callable[[str], Awaitable[None]]
"""Gets the conversation ready to show the session that has this id."""

_LOAD_SECONDS = 1
"""How long the first frame waits for the rows."""
_READ_SECONDS = 2


class Board:
    """The state that the keys change and the view draws, and the requests that are under way."""

    def __init__(
        self, connection: AsyncConnection, cwd: str | None, options: Json, on_open: OpenSession
    ) -> None:
        """`cwd` is a folder of the only project to show, and `options` go with every prompt."""
        self.screen = FullScreen()
        self.overview = Overview(cwd, self.screen, self._complain)
        self.draft = Draft()
        self.answering = Answering(self.draft, self._on_answer, self.screen.redraw)
        self.options = options
        self.task_settings: Json = {}
        """The settings of a new task, as `session/new` takes them, and its `until`."""
        self.sheet: Sheet | None = None
        self.notice = "", ""
        """The style and text of the latest result or error. It is shown until the next key."""
        self.page_rows = 1
        """How many sessions, or rows of the sheet, the last frame had room for."""
        self.is_inbox_only = False
        """Whether the board closes with the sheet, since the user came only to answer."""
        self._on_open = on_open
        self._told_at = 0.0
        self._opening = asyncio.Lock()
        self._is_leaving = False
        self._actions: set[asyncio.Task[None]] = set()
        self._listening = asyncio.create_task(self.overview.daemon.run(connection, self._complain))

    async def show(self) -> bool:
        """Draw the board until the user leaves. Return whether that was to open a session."""
        self.overview.loaded.clear()
        updating = asyncio.create_task(self.overview.keep_current())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.overview.loaded.wait(), _LOAD_SECONDS)
            self._is_leaving = False
            self.is_inbox_only &= self.sheet is not None
            return bool(await self.screen.show())
        finally:
            updating.cancel()
            self.is_inbox_only = False
            self.close_sheet()

    def leave(self) -> None:
        """Leave once the requests under way have succeeded, or at once if asked a second time."""
        if self._actions and not self._is_leaving:
            self._is_leaving = True
            self.tell("Finishing what you asked for. Press it again to leave now.", DIM)
        else:
            self.screen.exit()

    async def open_session(self, row: Json) -> None:
        async with self._opening:
            await self._on_open(row["sessionId"])
        self.screen.leave_for("session")

    async def request(self, method: str, session: Json, **params: object) -> Json:
        """Send a request about one session."""
        params["sessionId"] = session["sessionId"]
        return await self.overview.daemon.request(method, params)

    def spawn(self, work: Awaitable[object], sheet: Sheet | None = None) -> None:
        """Run `work` in the background. An error is shown, and closes the sheet that waited."""

        async def reported() -> None:
            try:
                await work
            except Exception as error:
                if sheet and sheet is self.sheet and not self.answering.asked:
                    self.is_inbox_only = False
                    self.close_sheet()
                self._is_leaving = False
                is_known = isinstance(error, ClientError)
                self._complain(str(error) if is_known else f"This is a bug in Tadka: {error!r}")
            self._actions.discard(task)
            self.overview.refresh()
            if self._is_leaving and not self._actions:
                self.tell("")
                self.screen.exit()

        self._actions.add(task := asyncio.create_task(reported()))

    def cancel_tasks(self) -> None:
        for task in (self._listening, *self._actions):
            task.cancel()

    def tell(self, text: str, style: str = "") -> None:
        self.notice, self._told_at = (style, text), time.monotonic()
        self.screen.redraw()

    def dismiss_notice(self) -> None:
        """Take the notice away at a key, unless the user is typing or can't have read an error."""
        is_unread = self.notice[0] == BAD and time.monotonic() - self._told_at < _READ_SECONDS
        if not (self.draft.label or is_unread):
            self.notice = "", ""

    def open_sheet(self, name: str, session: Json) -> Sheet:
        """Open a sheet that is filled later. So no slow reply ever covers what the user is at."""
        self.draft.restore()
        self.answering.ask(None)
        self.sheet = Sheet(name, session)
        return self.sheet

    def close_sheet(self) -> None:
        if self.sheet:
            self.draft.restore()
        self.answering.ask(None)
        self.sheet = None
        if self.is_inbox_only:
            self.leave()
        self.screen.redraw()

    def ask(
        self,
        sheet: Sheet,
        question: Json,
        on_answer: Callable[[Json], Awaitable[None]],
        diff: str = "",
    ) -> None:
        """Put a question on a sheet, with `diff` below it, unless the user has closed the sheet."""
        if sheet is not self.sheet:
            return
        self.answering.ask(question)
        asked, cwd = self.answering.asked, question.get("cwd", "")
        assert asked is not None

        def body(room: int) -> Iterator[Line]:
            yield from asked.body(room, cwd)
            if diff:
                yield []
                yield from diff_lines(diff, room, names=True)

        sheet.fill(body)
        sheet.on_answer = on_answer
        if asked.takes_text:
            self.draft.lend("answer")
        self.screen.redraw()

    def _on_answer(self, answer: Json) -> None:
        assert self.sheet is not None
        assert self.sheet.on_answer is not None
        self.answering.ask(None)
        self.spawn(self.sheet.on_answer(answer), self.sheet)

    def _complain(self, text: str) -> None:
        self.tell(text, BAD)
