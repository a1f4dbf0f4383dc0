"""The review's screen: one hunk at a time, and keys that are close to those of `git add -p`."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyPressEvent

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.errors import ClientError
from tadka_clients.output import plural
from tadka_clients.terminal import frame
from tadka_clients.terminal.code import counts
from tadka_clients.terminal.lines import Line, paragraph
from tadka_clients.terminal.picker import Picker
from tadka_clients.terminal.reader import Reader
from tadka_clients.terminal.review import editor, rows
from tadka_clients.terminal.review.guard import Guard, is_text
from tadka_clients.terminal.review.hunks import Stop
from tadka_clients.terminal.review.steps import Steps
from tadka_clients.terminal.styles import BAD, DIM, NOTICE

_TYPING = "That looked like typing, so it did nothing. Pause, then press one key."
_BUSY = "The last step is still under way, so that key did nothing."
_TOO_SOON = "This hunk has just changed, so that key did nothing."


class Walk(Reader):
    """Shows the hunks of `steps`, which is open, until the user leaves."""

    def __init__(
        self, steps: Steps, has_question: Callable[[], object], on_end: Callable[[str, int], None]
    ) -> None:
        """`on_end` gets what was done, in words, and the number of comments that are not sent."""
        super().__init__(has_question)
        self._steps, self._hunks, self._on_end = steps, steps.hunks, on_end
        self._guard = Guard()
        self._shown: str | None = None
        """The id of the hunk on screen, or "" while there is none."""
        self._shows_help = False
        self._step: asyncio.Task[None] | None = None
        """The latest step, until it is done. Each waits for the one before."""
        self._moving_step: asyncio.Task[None] | None = None
        """The latest step that may lead to another hunk when it is done, as an undo does."""
        self._commented: Json = {}
        """The id of the hunk or the comment that the input box was opened for."""
        self._unsent_comment = ""
        self._changing_keys: dict[str, Callable[[], object]] = {
            "y": lambda: self._decide("kept", self._hunks.rest_of_file()[:1]),
            "n": lambda: self._decide("reverted", self._hunks.rest_of_file()[:1]),
            "a": lambda: self._decide("kept", self._hunks.rest_of_file()),
            "d": lambda: self._decide("reverted", self._hunks.rest_of_file()),
            "A": lambda: self._decide("kept", self._hunks.stops),
            "u": self._undo,
            "e": self._open_editor,
        }
        self._other_keys: dict[str, Callable[[], object]] = {
            **dict.fromkeys(("j", "right"), partial(self._move, self._hunks.move, 1)),
            **dict.fromkeys(("k", "left"), partial(self._move, self._hunks.move, -1)),
            "]": partial(self._move, self._hunks.move_by_file, 1),
            "[": partial(self._move, self._hunks.move_by_file, -1),
            " ": partial(self.scroll_pages, 1),
            "g": self._pick_file,
            "c": self._open_comment,
            "?": self._toggle_help,
            "q": self.go_back,
        }
        self._bind_keys()

    async def show(self) -> None:
        self._show_hunk()
        self._guard.on_shown()
        following = [
            asyncio.create_task(self._report(self._steps.watch())),
            asyncio.create_task(self._keep_current()),
        ]
        try:
            await super().show()
            if self._step:
                await self._step
        finally:
            for task in following:
                task.cancel()
        self._on_end(self._hunks.tally(), len(self._hunks.changes["comments"]))

    def heading(self, room: int) -> Line:
        comments, stop = len(self._hunks.changes["comments"]), self._hunks.current
        about: Line = []
        if stop:
            changed = counts(stop.hunk["added"], stop.hunk["removed"])
            about = [("", f"{self._hunks.position(stop)}  "), *changed]
        return frame.heading("Review", about, plural(comments, "comment") if comments else "", room)

    def hints(self) -> list[frame.Hint]:
        if self.draft.picker:
            return [("Enter", "go", True), ("Esc", "back", True)]
        if self.draft.label:
            return [("Enter", "save", True), ("Ctrl-J", "new line", True), ("Esc", "back", True)]
        if self._shows_help:
            return [("q", "back", True)]
        if not (stop := self._hunks.current):
            return [("u", "undo", True), ("q", "done", True)]
        return [
            ("y", "keep", True),
            ("n", "revert", "conflict" not in stop.hunk),
            ("j k", "skip, back", True),
            ("c", "comment", True),
            ("u", "undo", True),
            ("q", "quit", True),
            ("?", "all keys", True),
        ]

    def go_back(self) -> None:
        if self._shows_help:
            self._toggle_help()
        else:
            super().go_back()

    def _bind_keys(self) -> None:
        picking = Condition(lambda: self.draft.picker is not None)
        self.keys.add("<any>", filter=~self.typing)(self._on_key)
        for name in ("left", "right", "<bracketed-paste>"):
            self.keys.add(name, filter=~self.typing)(self._on_key)
        self.bind("enter", lambda: None)  # `git add -p` has taught many to press it.
        self.bind("enter", self._on_box_enter, self.typing)
        self.bind("c-j", partial(self.draft.buffer.newline, False), self.typing & ~picking)
        self.bind("up c-p", partial(self._move_in_picker, -1), picking)
        self.bind("down c-n", partial(self._move_in_picker, 1), picking)

    def _on_key(self, event: KeyPressEvent) -> None:
        guard, pressed = self._guard, event.key_sequence[0].key
        key = getattr(pressed, "value", pressed)
        later = [press.data for press in self.app.key_processor.input_queue]
        if key in self._other_keys and (not guard.is_typing or (key == "q" and not later)):
            self.tell("")
            self._other_keys[key]()
        elif key not in self._changing_keys or guard.is_typing or is_text([key, *later]):
            guard.on_typing()
            self.tell(_TYPING, NOTICE)
        elif self._shows_help:
            self._toggle_help()
        elif guard.is_unseen:
            self._refuse(_TOO_SOON)
        elif key != "u" and self._is_moving():
            self._refuse(_BUSY)
        else:
            self.tell("")
            self._changing_keys[key]()

    def _is_moving(self) -> bool:
        return self._moving_step is not None and not self._moving_step.done()

    def _refuse(self, why: str) -> None:
        self.ring()
        self.tell(why, BAD)

    def _on_new_list(self) -> None:
        shown = self._shown
        self._show_hunk()
        if self._shown != shown and not self._is_moving():
            self._guard.on_surprise()

    def _show_hunk(self) -> None:
        """Put the current hunk on the page. It keeps its scrolling if it is still the same one."""
        stop, shown = self._hunks.current, self._shown
        self._shown = stop.id if stop else ""
        is_new = self._shown != shown
        if self._shows_help:
            self.page.fill(rows.help_lines, keep_place=not is_new)
        elif stop:
            comments = rows.comments_on(stop, self._hunks.changes["comments"])
            self.page.fill(partial(rows.hunk_lines, stop, comments), keep_place=not is_new)
        else:
            self.page.fill(partial(paragraph, self._hunks.tally()))
        self.redraw()

    def _toggle_help(self) -> None:
        self._shows_help, self._shown = not self._shows_help, None
        self._show_hunk()

    def _move(self, move: Callable[[int], bool], step: int) -> None:
        if not move(step):
            self.tell("Nothing follows. Press q to leave." if step > 0 else "Nothing comes before.")
        self._show_hunk()

    def _decide(self, how: str, stops: list[Stop]) -> None:
        if stops:
            self._take_step(self._steps.decide(how, stops))
            self._show_hunk()

    def _undo(self) -> None:
        self._moving_step = self._take_step(self._steps.undo())

    def _open_editor(self) -> None:
        if stop := self._hunks.current:
            self._moving_step = self._take_step(self._edit(stop))

    async def _edit(self, stop: Stop) -> None:
        if stop.file["status"] == "deleted":
            raise ClientError("This file is deleted. Press n to bring it back.")
        await editor.edit(stop.file["uri"], max(stop.hunk["start"], 1))
        self._guard.on_shown()
        await self._steps.fetch()

    def _pick_file(self) -> None:
        async def go_to(path: str) -> None:
            self._hunks.go_to_file(path)

        self.draft.lend("file")
        self.draft.picker = Picker(rows.file_items(self._hunks.stops), go_to)

    def _move_in_picker(self, step: int) -> None:
        assert self.draft.picker is not None
        self.draft.picker.selected += step

    def _open_comment(self) -> None:
        if not (stop := self._hunks.current):
            return
        comments = self._hunks.changes["comments"]
        earlier = next((each for each in comments if each.get("hunkId") == stop.id), None)
        self._commented = {"commentId": earlier["commentId"]} if earlier else {"hunkId": stop.id}
        self.draft.lend("comment")
        self.draft.buffer.insert_text(self._unsent_comment or (earlier["text"] if earlier else ""))
        self._unsent_comment = ""

    async def _save_comment(self, text: str, place: Json) -> None:
        try:
            await self._steps.comment(text, place)
        except ClientError as error:
            self._unsent_comment = text
            raise ClientError(f"{error} Your text is kept: press c.") from None

    def _on_box_enter(self) -> None:
        picker, text = self.draft.picker, self.draft.expand(self.draft.buffer.text).strip()
        self.draft.restore()
        if picker:
            if item := picker.current(text):
                self._moving_step = self._take_step(picker.on_choice(item.value))
        elif text or "commentId" in self._commented:
            self._take_step(self._save_comment(text, self._commented))

    def _take_step(self, work: Awaitable[object]) -> asyncio.Task[None]:
        """Do `work` in the background, after any step that is under way, and show how it went."""
        earlier = self._step

        async def run() -> None:
            if earlier:
                await earlier
            await self._report(work)
            if self._step is asyncio.current_task():
                self._step = None
            self._show_hunk()

        self._step = asyncio.create_task(run())
        self.tell("One moment…", DIM)
        return self._step

    async def _keep_current(self) -> None:
        while True:  # After an error, the next event asks again.
            await self._report(self._steps.keep_current(self._on_new_list))

    async def _report(self, work: Awaitable[object]) -> None:
        try:
            summary = await work
            if self.notice[0] == DIM or not self.notice[1]:  # A warning stays until the next key.
                self.tell(str(summary or ""), DIM)
        except ClientError as error:
            self._refuse(str(error))
        except Exception as error:  # A bug, which is shown once the terminal is restored.
            self.exit(error)
