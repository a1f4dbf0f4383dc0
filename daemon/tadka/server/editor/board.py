"""The board in an editor that has no plugin: showing it, and merging its worktrees."""

from collections.abc import AsyncIterator
from pathlib import Path

from lsprotocol import types

from tadka.server.editor import actions
from tadka.server.editor.window import Window
from tadka.server.rpc.connection import Connection
from tadka.server.sessions.board import list_board
from tadka.server.sessions.hub import Hub
from tadka.server.slash.call import Call
from tadka.server.slash.registry import run_command
from tadka_protocol import board
from tadka_protocol.methods import CommandParams, CommandResult, OverviewParams
from tadka_protocol.text import one_line

_MAX_MERGES = 8


class PlainBoard:
    def __init__(self, hub: Hub, client: Connection, window: Window) -> None:
        self._hub, self._client, self._window = hub, client, window
        self._offers: dict[str, str] = {}
        """The line that would confirm each session's last command, if no dialog has settled it."""

    async def actions(self, top: Path) -> AsyncIterator[types.CodeAction]:
        """Yield an action for each worktree that has work to merge, and one to show the board."""
        rows = (await list_board(self._hub, OverviewParams(cwd=str(top)))).sessions
        ended = [row for row in rows if row.worktree and row.status == "idle"]
        for row in [row for row in ended if row.state not in ("merged", "discarded")][:_MAX_MERGES]:
            if line := self._offers.get(row.session_id):
                title = f"go ahead with {line.partition(' yes')[0]} for {row.branch}"
                yield actions.action(title, "", actions.SLASH, row.session_id, line)
            title = f"merge {row.branch}… ({one_line(row.title, 60)})"
            yield actions.action(title, "", actions.SLASH, row.session_id, "/merge")
        if rows:
            yield actions.action("show the board", "", actions.BOARD)

    async def show(self) -> None:
        rows = (await list_board(self._hub, OverviewParams())).model_dump(mode="json")["sessions"]
        await self._window.show("\n".join(board.table(rows)) or board.EMPTY, ".txt")

    async def run(self, session_id: str, line: str) -> CommandResult:
        """Run a slash command, show its text, and go on with it if the user agrees."""
        self._offers.pop(session_id, None)
        params = CommandParams(session_id=session_id, name=line)
        async with self._hub.use(session_id) as live:
            result = await run_command(Call(self._hub, live, self._client.env, params))
        if result.text:
            await self._window.show(result.text, ".txt")
        if not result.confirm:
            return result
        self._offers[session_id] = result.confirm
        lines = result.text.splitlines()
        question = f"Tadka: {lines[-1] if result.failed else lines[0]} Go ahead?"
        # In Emacs a bare Enter picks the first label.
        chosen = await self._window.choose(question, ["No", "Yes"])
        if chosen == "Yes":
            return await self.run(session_id, result.confirm)
        if chosen:
            self._offers.pop(session_id, None)
        else:
            self._window.show_message("nothing is done yet. A code action goes ahead with it.")
        return result
