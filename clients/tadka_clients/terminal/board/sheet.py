"""A page that covers the board's rows and scrolls: a question or a preview."""

from collections.abc import Awaitable, Callable

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.terminal.page import Page
from tadka_clients.terminal.styles import DIM


class Sheet(Page):
    """A scrolling page about one session."""

    def __init__(self, name: str, session: Json) -> None:
        """`session` has the `title` and any `branch` of the session that this is about."""
        super().__init__()
        self.name, self.session = name, session
        self.on_answer: Callable[[Json], Awaitable[None]] | None = None
        self.clear()

    def clear(self) -> None:
        self.fill(lambda _: [[(DIM, "One moment…")]])
