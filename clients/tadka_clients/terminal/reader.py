"""A full screen that shows one page: the part that the pager and the review have in common."""

from collections.abc import Callable

from prompt_toolkit.filters import Condition, FilterOrBool
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import ConditionalContainer, HSplit, Layout

from tadka_clients.terminal import frame
from tadka_clients.terminal.draft import Draft
from tadka_clients.terminal.lines import Line, paragraph
from tadka_clients.terminal.page import ALL_THE_WAY, Page
from tadka_clients.terminal.screen import FullScreen
from tadka_clients.terminal.styles import BOLD, NOTICE
from tadka_clients.terminal.windows import input_box, rows_window

_QUESTION_WAITS = "A question waits for you. Press q to go back."


class Reader(FullScreen):
    """Draws a heading, a page that scrolls, an input box while it is lent, and a list of keys."""

    def __init__(self, has_question: Callable[[], object]) -> None:
        """`has_question` says whether a question waits on the screen that this one covers."""
        super().__init__()
        self.page, self.draft = Page(), Draft()
        self.notice = "", ""
        """The style and text of the latest result or error."""
        self.typing = Condition(lambda: bool(self.draft.label))
        self.keys = self.app.key_bindings = KeyBindings()
        self._has_question, self._has_rung = has_question, bool(has_question())
        self._page_rows = 1
        self._above: list[Line] = []
        self._below: list[Line] = []
        self._box = input_box(self.draft, self, lambda: "")
        self._main = rows_window(lambda: self._above)
        box = ConditionalContainer(self._box, self.typing)
        self.app.layout = Layout(HSplit([self._main, box, rows_window(lambda: self._below)]))
        self.app.before_render += lambda _: self._prepare_frame()
        self.app.key_processor.after_key_press += lambda _: self._focus()
        self._bind_common_keys()

    def heading(self, room: int) -> Line:
        raise NotImplementedError

    def hints(self) -> list[frame.Hint]:
        raise NotImplementedError

    def tell(self, text: str, style: str = "") -> None:
        self.notice = style, text
        self.redraw()

    def bind(self, names: str, act: Callable[[], None], when: FilterOrBool | None = None) -> None:
        """Give some keys an action. By default it applies while the input box is closed."""
        applies = ~self.typing if when is None else when
        for name in names.split():
            self.keys.add(name, eager=True, filter=applies)(lambda _: act())

    def scroll_pages(self, pages: int) -> None:
        self.page.scroll(pages * max(self._page_rows - 1, 1))

    def go_back(self) -> None:
        """Close the input box, or else this screen."""
        if self.draft.label:
            self.draft.restore()
        else:
            self.exit()

    def _bind_common_keys(self) -> None:
        self.bind("up c-p", lambda: self.page.scroll(-1))
        self.bind("down c-n", lambda: self.page.scroll(1))
        self.bind("pageup c-b", lambda: self.scroll_pages(-1))
        self.bind("pagedown c-f", lambda: self.scroll_pages(1))
        self.bind("home", lambda: self.page.scroll(-ALL_THE_WAY))
        self.bind("end", lambda: self.page.scroll(ALL_THE_WAY))
        self.bind("c-c <sigint>", self.go_back, True)
        # Alt and a key arrive together, as Esc and that key.
        self.bind("escape", self.go_back, Condition(lambda: not self.app.key_processor.input_queue))
        self.bind("c-z", self.app.suspend_to_background, True)
        self.keys.add("<bracketed-paste>", filter=self.typing)(lambda e: self.draft.paste(e.data))

    def _focus(self) -> None:
        self.app.layout.focus(self._box if self.draft.label else self._main)

    def _prepare_frame(self) -> None:
        """Work out the rows above and below the input box, which together fill the screen."""
        room, size, draft = self.room(), self.size, self.draft
        self._focus()
        box = self._box.preferred_height(size.columns, size.rows).preferred if draft.label else 0
        choices = draft.picker.lines(draft.buffer.text, room) if draft.picker else []
        self._below = [*choices, *frame.key_lines(self.hints(), room)][: (size.rows - box) // 2]
        spare = size.rows - box - len(self._below)
        notes = self._notes(room)[: spare // 3]
        self._page_rows = height = max(spare - len(notes) - 3, 1)
        rows, position = self.page.visible(room, height)
        rule = frame.rule(position, BOLD, room)
        self._above = [self.heading(room), [], *frame.padded(rows, height), rule, *notes][:spare]
        self.begin_frame()

    def _notes(self, room: int) -> list[Line]:
        """Return the rows under the page. Ring the bell when a question begins to wait."""
        waits, (style, text) = bool(self._has_question()), self.notice
        if waits and not self._has_rung:
            self.ring()
        self._has_rung = waits
        notes = [*paragraph(_QUESTION_WAITS, room, f"{BOLD} {NOTICE}")] if waits else []
        return [*notes, *paragraph(text, room, style)] if text else notes
