"""When a key answers the question on screen. A key that was meant for something else never does."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from prompt_toolkit.filters import Condition, vi_navigation_mode
from prompt_toolkit.key_binding import (
    ConditionalKeyBindings,
    KeyBindings,
    KeyBindingsBase,
    KeyPressEvent,
    merge_key_bindings,
)
from prompt_toolkit.keys import Keys

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.questions import offered_rule
from tadka_clients.terminal.draft import Draft
from tadka_clients.terminal.question import HOLD_SECONDS, Question


class Answering:
    """Turns keys and typed text into an answer, for the conversation and the board alike."""

    def __init__(
        self, draft: Draft, on_answer: Callable[[Json], None], redraw: Callable[[], None]
    ) -> None:
        self.asked: Question | None = None
        self._draft, self._on_answer, self._redraw = draft, on_answer, redraw
        self._typed_at = 0.0
        self._changed_rule: tuple[str, str | None] = ("", None)
        """A question's id and the user's rule, for when the daemon refuses it and asks again."""
        self._hold_timer: asyncio.TimerHandle | None = None
        draft.buffer.on_text_changed += self._on_typed

    def ask(self, question: Json | None) -> None:
        """Put a question, or none, in place of the present one."""
        self.release_key()
        has_draft = bool(self._draft.buffer.text)
        self.asked = Question(question, has_draft=has_draft) if question else None
        if self.asked and self._changed_rule[0] == self.asked.id:
            self.asked.rule = self._changed_rule[1]

    def pause(self) -> None:
        """Let no key answer for a moment, as after typing."""
        self._typed_at = time.monotonic()

    def seconds_until_armed(self) -> float:
        return self.asked.seconds_until_armed(self._typed_at) if self.asked else 0

    def is_armed(self) -> bool:
        """Return whether a key that is pressed now counts as an answer."""
        if not self.asked or self._draft.label or self.seconds_until_armed():
            return False
        return self.asked.focused or not self._draft.buffer.text

    def hold_key(self, key: str) -> None:
        """Hold an option's key until a pause or Enter shows that it was meant as the answer."""
        assert self.asked is not None
        self.asked.held = key
        if not self.asked.needs_enter:
            self._hold_timer = asyncio.get_running_loop().call_later(HOLD_SECONDS, self.accept_key)

    def release_key(self) -> str:
        """Stop holding the key, and return it."""
        if self._hold_timer:
            self._hold_timer.cancel()
        if not (asked := self.asked):
            return ""
        key = asked.held
        asked.held, asked.focused = "", False
        return key

    def accept_key(self) -> None:
        if (key := self.release_key()) == "r":
            self._draft.lend("reason")
        elif key == "e" and self.asked:
            self._draft.lend("rule")
            rule = self.asked.rule or offered_rule(self.asked.event)
            self._draft.buffer.insert_text(rule, fire_event=False)
        elif key in ("s", "a") and self.asked and self.asked.rule:
            self._on_answer({"option": self.asked.options[key]["id"], "rule": self.asked.rule})
        elif key and self.asked:
            self._on_answer({"option": self.asked.options[key]["id"]})
        self._redraw()

    def answer_with_text(self) -> None:
        """Send the input box's text as the answer or a denial's reason, or keep it as the rule."""
        asked, draft = self.asked, self._draft
        assert asked is not None
        text = draft.expand(draft.buffer.text).strip()
        if asked.takes_text and not text:
            return
        if draft.label == "rule":
            draft.restore()
            asked.rule = text if text and text != offered_rule(asked.event) else None
            asked.focused, self._changed_rule = True, (asked.id, asked.rule)
            return
        if draft.label:
            draft.restore()
        else:
            draft.take()
        if not asked.takes_text:
            self._on_answer({"option": "deny", "text": text})
        elif text.isdigit() and text in asked.options:
            self._on_answer({"option": asked.options[text]["id"]})
        else:
            self._on_answer({"text": text})

    def add_keys(self, keys: KeyBindings, on_word: Callable[[str], None]) -> KeyBindingsBase:
        """Return `keys` together with those that answer.

        Args:
            on_word: Gets a held key and the text after it, when that turns out to be typing.
        """

        def is_answer(key: str) -> bool:
            if key in "asre" and vi_navigation_mode():
                return False
            return bool(self.asked and key in self.asked.keys and self.is_armed())

        for key in "ynsare123456789":
            answers = Condition(partial(is_answer, key))
            keys.add(key, eager=True, filter=answers)(lambda event: self.hold_key(event.data))

        # While a key is held, no other has its usual meaning.
        held = KeyBindings()
        held.add("enter", eager=True)(lambda _: self.accept_key())

        @held.add("<any>", eager=True)
        def _(event: KeyPressEvent) -> None:
            key = self.release_key()
            if event.key_sequence[0].key == Keys.BracketedPaste or event.data.isprintable():
                on_word(key + event.data)

        holding = Condition(lambda: bool(self.asked and self.asked.held))
        both = [ConditionalKeyBindings(keys, ~holding), ConditionalKeyBindings(held, holding)]
        return merge_key_bindings(both)

    def _on_typed(self, _: object) -> None:
        if self._draft.buffer.text:
            self.pause()
        elif self.asked and not self._draft.label:
            self.asked.has_older_draft = False
