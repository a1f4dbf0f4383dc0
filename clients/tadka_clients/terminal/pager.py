"""The pager, for a diff, a result or a conversation that is longer than the screen."""

import re
from collections.abc import Callable

from tadka_clients.terminal import frame
from tadka_clients.terminal.code import is_file_heading
from tadka_clients.terminal.lines import Line, plain, safe
from tadka_clients.terminal.page import ALL_THE_WAY, Body
from tadka_clients.terminal.reader import Reader
from tadka_protocol.text import one_line


class Pager(Reader):
    """Shows a body with the keys of less. In a diff, it also moves from file to file."""

    def __init__(
        self,
        name: str,
        about: str,
        body: Body,
        has_question: Callable[[], object],
        *,
        is_diff: bool,
    ) -> None:
        super().__init__(has_question)
        self._name, self._about, self._is_diff = name, safe(one_line(about, 200)), is_diff
        self.page.fill(body)
        self.app.key_processor.before_key_press += lambda _: self.tell("")
        self.bind("k", lambda: self.page.scroll(-1))
        self.bind("j enter", lambda: self.page.scroll(1))
        self.bind("b", lambda: self.scroll_pages(-1))
        self.bind("space f", lambda: self.scroll_pages(1))
        self.bind("g", lambda: self.page.scroll(-ALL_THE_WAY))
        self.bind("G", lambda: self.page.scroll(ALL_THE_WAY))
        self.bind("/", lambda: self.draft.lend("search"))
        self.bind("enter", self._search, self.typing)
        self.bind("n", lambda: self._find(1))
        self.bind("N", lambda: self._find(-1))
        self.bind("q", self.exit)
        if is_diff:
            self.bind("]", lambda: self._go_to_file(1))
            self.bind("[", lambda: self._go_to_file(-1))

    def heading(self, room: int) -> Line:
        file = plain(self.page.last_above(is_file_heading)) if self._is_diff else ""
        return frame.heading(self._name, [("", self._about)], file, room)

    def hints(self) -> list[frame.Hint]:
        if self.draft.label:
            return [("Enter", "find", True), ("Esc", "back", True)]
        hints = [("↑↓ Space b", "scroll", True), ("/", "search", True)]
        if self.page.sought:
            hints.append(("n N", "matches", True))
        if self._is_diff:
            hints.append(("] [", "next, previous file", True))
        return [*hints, ("q", "back", True)]

    def _search(self) -> None:
        """Look for the typed text. Its case counts only if it has a capital."""
        text = self.draft.expand(self.draft.buffer.text)
        self.draft.restore()
        flags = re.IGNORECASE if text.islower() else 0
        self.page.sought = re.compile(re.escape(text), flags) if text else None
        self._find(1, skip=False)

    def _find(self, step: int, *, skip: bool = True) -> None:
        if self.page.sought and not self.page.find(step, skip=skip):
            self.tell("No match below. N looks above." if step > 0 else "No match above.")

    def _go_to_file(self, step: int) -> None:
        if not self.page.jump(is_file_heading, step):
            self.tell("No file follows." if step > 0 else "No file comes before.")
