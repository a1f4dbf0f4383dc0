"""What each key does."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, is_searching, vi_insert_mode, vi_navigation_mode
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import (
    ConditionalKeyBindings,
    KeyBindings,
    KeyBindingsBase,
    merge_key_bindings,
)
from prompt_toolkit.key_binding import KeyPressEvent as Event
from prompt_toolkit.keys import Keys

if TYPE_CHECKING:
    from tadka_clients.terminal.app import Terminal

HELP = {
    "Enter": "Send. During a run, steer it",
    "Tab": "Complete; turn to a question; during a run, queue",
    "Ctrl-J, Alt-Enter": "A new line, as is \\ before Enter",
    "Esc": "Cancel the run, and take back what you queued",
    "Shift-Tab": "The next mode",
    "Up, Ctrl-R": "Earlier prompts; search them",
    "Ctrl-G": "Edit the draft in $EDITOR",
    "Ctrl-O": "All of the last result; again for the one before",
    "Ctrl-C": "Clear the draft; cancel the run; twice, leave",
    "Ctrl-D": "Leave. A run goes on",
    "@PATH, !COMMAND": "Attach a file; run a command and show it to the model",
}
_LEAVE = "Ctrl-C again leaves"


def bindings(terminal: Terminal) -> KeyBindingsBase:
    keys, draft, buffer = KeyBindings(), terminal.draft, terminal.draft.buffer
    add = keys.add
    picking = Condition(lambda: terminal.picker is not None)
    completing = Condition(
        lambda: bool(buffer.complete_state and buffer.complete_state.completions)
    )
    empty = Condition(lambda: not buffer.text)
    busy = Condition(lambda: terminal.session["status"] != "idle")
    holding = Condition(lambda: bool(terminal.asked and terminal.asked.held))
    # Alt and a key arrive together, as Esc and that key.
    alone = Condition(lambda: not terminal.app.key_processor.input_queue)
    ANSI_SEQUENCES.update(dict.fromkeys(("\x1b[13;2u", "\x1b[27;2;13~"), Keys.ControlJ))

    def complete() -> None:
        state = buffer.complete_state
        assert state is not None
        buffer.apply_completion(state.current_completion or state.completions[0])
        if buffer.document.char_before_cursor == "/":
            buffer.start_completion()

    @add("enter")
    def _(event: Event) -> None:
        before, state = buffer.document.text_before_cursor, buffer.complete_state
        offered = state.current_completion or next(iter(state.completions), None) if state else None
        if state and offered and offered.text.strip() not in state.original_document.text.split():
            complete()
        elif before.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            terminal.submit("steer")

    @add("c-j")
    @add("escape", "enter")
    def _(event: Event) -> None:
        buffer.newline(copy_margin=False)

    @add("tab")
    def _(event: Event) -> None:
        if completing():
            complete()
        elif draft.label:
            return
        elif asked := terminal.asked:
            if not asked.takes_words:
                asked.focused = not asked.focused
            elif asked.has_older_draft:
                draft.lend("answer")
        elif terminal.session["status"] != "idle":
            terminal.submit("queue")

    @add("s-tab")
    def _(event: Event) -> None:
        terminal.modes.cycle()

    @add("escape", eager=True, filter=alone & (~vi_insert_mode | (empty & busy)))
    def _(event: Event) -> None:
        if completing():
            buffer.cancel_completion()
        elif draft.label:
            terminal.close_lent_box()
        elif terminal.asked and terminal.asked.focused:
            terminal.asked.focused = False
        else:
            terminal.cancel()

    @add("c-c")
    @add("<sigint>")
    def _(event: Event) -> None:
        if draft.label:
            terminal.close_lent_box()
        elif buffer.text:
            draft.take()
        elif terminal.flash == _LEAVE:
            terminal.leave()
        elif not terminal.cancel():
            terminal.show_briefly(_LEAVE)

    @add("c-d", filter=empty)
    def _(event: Event) -> None:
        terminal.leave()

    @add("c-g")
    @add("c-x", "c-e")
    def _(event: Event) -> None:
        buffer.document = Document(draft.whole(buffer.text))
        buffer.open_in_editor()

    @add("c-o")
    def _(event: Event) -> None:
        terminal.spawn(terminal.expand())

    @add("c-z")
    def _(event: Event) -> None:
        event.app.suspend_to_background()

    @add("up", filter=picking)
    @add("c-p", filter=picking)
    @add("down", filter=picking)
    @add("c-n", filter=picking)
    def _(event: Event) -> None:
        assert terminal.picker is not None
        terminal.picker.place += 1 if event.key_sequence[0].key in ("down", "c-n") else -1

    @add("down", filter=completing)
    def _(event: Event) -> None:
        """The first is marked already."""
        state = buffer.complete_state
        assert state is not None
        buffer.go_to_completion(((state.complete_index or 0) + 1) % len(state.completions))

    @add("<bracketed-paste>")
    def _(event: Event) -> None:
        draft.paste(event.data)

    @add("backspace", filter=Condition(lambda: bool(draft.mark_before_cursor())))
    def _(event: Event) -> None:
        buffer.delete_before_cursor(len(draft.mark_before_cursor()))

    @add("c-l")
    def _(event: Event) -> None:
        terminal.clear()

    @add("up", filter=empty & ~picking & Condition(lambda: bool(terminal.own_queued())))
    def _(event: Event) -> None:
        terminal.spawn(terminal.take_back(terminal.own_queued()[-1:]))

    def answers(key: str) -> Condition:
        return Condition(
            lambda: (
                bool(
                    terminal.asked and key in terminal.asked.keys and terminal.answering.is_armed()
                )
                and not (key in "asr" and vi_navigation_mode())
            )
        )

    for key in "ynsar123456789":
        add(key, eager=True, filter=answers(key))(lambda e: terminal.answering.hold_key(e.data))

    # While a key is held, no other has its usual meaning.
    held = KeyBindings()
    held.add("enter", eager=True)(lambda _: terminal.answering.press_key())

    @held.add("<any>", eager=True)
    def _(event: Event) -> None:
        key = terminal.answering.release_key()
        if event.key_sequence[0].key == Keys.BracketedPaste:
            draft.paste(key + event.data)
        elif event.data.isprintable():
            buffer.insert_text(key + event.data)

    both = merge_key_bindings(
        [ConditionalKeyBindings(keys, ~holding), ConditionalKeyBindings(held, holding)]
    )
    return ConditionalKeyBindings(both, ~is_searching)
