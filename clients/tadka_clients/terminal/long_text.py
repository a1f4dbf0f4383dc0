"""Showing a diff, a whole result or the whole conversation: printed if it fits, and else paged."""

import base64
from collections.abc import Iterable
from functools import partial
from itertools import islice

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.terminal.code import report_lines
from tadka_clients.terminal.follower import Follower
from tadka_clients.terminal.lines import Line, wrapped
from tadka_clients.terminal.page import Body
from tadka_clients.terminal.pager import Pager
from tadka_clients.terminal.transcript import Transcript

_ROWS_AROUND = 6
"""The rows that the command's own line, the input box and the status bar take."""


class LongText:
    def __init__(self, follower: Follower) -> None:
        self._follower, self._screen = follower, follower.screen

    def show_diff(self, heading: list[Line], text: str) -> None:
        """Show a command's diff. If it is paged, only `heading` goes to the scrollback."""
        rows = self._fit_or_page("Diff", "", partial(report_lines, text), is_diff=True)
        self._follower.print("Command", [*heading, *rows])

    async def expand_result(self) -> None:
        """Show all of the latest result that was shown only in part."""
        follower = self._follower
        if not follower.transcript.results:
            self._screen.flash("There is no more to show")
            return
        result = follower.transcript.results.pop()
        if result.artifact:
            found = await follower.daemon.request("artifact/read", result.artifact)
            result.text = base64.b64decode(found["data"]).decode(errors="replace")
        rows = self._fit_or_page("Result", result.title, result.lines, is_diff=result.is_diff)
        follower.print("Result", rows)

    async def show_history(self) -> None:
        """Page the conversation from its first event."""
        pages: list[Json] = [await self._follower.request("session/history", limit=1000)]
        while pages[-1]["hasMore"]:
            before = pages[-1]["events"][0]["seq"]
            pages.append(await self._follower.request("session/history", before=before, limit=1000))
        events = [event for page in reversed(pages) for event in page["events"]]

        def body(room: int) -> Iterable[Line]:
            transcript = Transcript(lambda: room)
            transcript.replayed = events[-1]["seq"]
            return transcript.replay(events)

        self._page("History", self._follower.session["title"], body, is_diff=False)

    def _fit_or_page(self, name: str, about: str, body: Body, *, is_diff: bool) -> list[Line]:
        """Return the lines if they fit the screen. Otherwise open the pager, and return none."""
        room, most = self._screen.room(), max(self._screen.size.rows - _ROWS_AROUND, 1)
        if len([*islice(_wrapping(body, room), most + 1)]) <= most:
            return [*body(room)]
        self._page(name, about, body, is_diff=is_diff)
        return []

    def _page(self, name: str, about: str, body: Body, *, is_diff: bool) -> None:
        rows, waits = partial(_wrapping, body), self._follower.has_question
        self._screen.cover(Pager(name, about, rows, waits, is_diff=is_diff))


def _wrapping(body: Body, room: int) -> Iterable[Line]:
    """Break the lines that a body leaves to the terminal to wrap, such as code and output."""
    for line in body(room):
        yield from wrapped(line, room, words=False)
