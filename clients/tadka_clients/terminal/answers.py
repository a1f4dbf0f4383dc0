"""Which question is on screen, and when a key answers it. A key meant for the draft never does."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.errors import ClientError, RequestError
from tadka_clients.questions import offered_rule
from tadka_clients.terminal.draft import Draft
from tadka_clients.terminal.follower import Follower
from tadka_clients.terminal.question import HOLD_SECONDS, Question
from tadka_protocol.codes import Code

_YES_OR_NO = [{"id": "once", "label": "Yes"}, {"id": "deny", "label": "No"}]


class Answers:
    def __init__(
        self, follower: Follower, draft: Draft, send_command: Callable[[str], Awaitable[None]]
    ) -> None:
        self.asked: Question | None = None
        self._follower, self._draft, self._send_command = follower, draft, send_command
        self._typed_at = 0.0
        self._confirmation: Json | None = None
        self._changed_rule: tuple[str, str | None] = ("", None)
        """A question's id and the user's rule, for when the daemon refuses it and asks again."""
        self._hold_timer: asyncio.TimerHandle | None = None
        draft.buffer.on_text_changed += self._on_typed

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
            self._answer(option=self.asked.options[key]["id"], rule=self.asked.rule)
        elif key and self.asked:
            self._answer(option=self.asked.options[key]["id"])
        self._follower.screen.redraw()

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
            self._answer(option="deny", text=text)
        elif text.isdigit() and text in asked.options:
            self._answer(option=asked.options[text]["id"])
        else:
            self._answer(text=text)

    def confirm(self, text: str, line: str) -> None:
        """Ask whether to go ahead with the command `line`."""
        question = {"questionId": line, "kind": "confirm", "title": "Go ahead?", "text": text}
        self._confirmation = question | {"options": _YES_OR_NO}
        self._follower.screen.redraw()

    def drop_confirmation(self) -> None:
        """Take away a command's open question, which would hide those of the next run."""
        if self._confirmation:
            self._confirmation = None
            self._follower.note("Nothing was done.")
            self.update()

    def update(self) -> None:
        """Show the question that is due, in place of one that has gone."""
        follower, draft = self._follower, self._draft
        answered = follower.transcript.own_ids
        waiting = (q for q in follower.session["questions"] if q["questionId"] not in answered)
        question = self._confirmation or (next(waiting, None) if follower.is_current else None)
        if (question and question["questionId"]) == (self.asked and self.asked.id):
            return
        if draft.label and not draft.picker:  # Keep the text that was typed for the old question.
            unsent = draft.buffer.text
            draft.restore()
            draft.put_back(unsent)
        self.release_key()
        self.asked = Question(question, has_draft=bool(draft.buffer.text)) if question else None
        if self.asked:
            if self._changed_rule[0] == self.asked.id:
                self.asked.rule = self._changed_rule[1]
            follower.transcript.shown_diffs.add(self.asked.event.get("diff", ""))
            self.print_question()
            follower.screen.ring()

    def print_question(self) -> None:
        if self.asked:
            rows = [*self.asked.body(self._follower.screen.room(), self._follower.session["cwd"])]
            self.asked.body_rows = len(rows)
            self._follower.print(self.asked.id, rows)

    def _on_typed(self, _: object) -> None:
        if self._draft.buffer.text:
            self._typed_at = time.monotonic()
        elif self.asked and not self._draft.label:
            self.asked.has_older_draft = False

    def _answer(self, **answer: str) -> None:
        follower, asked = self._follower, self.asked
        assert asked is not None
        self._confirmation = None
        if asked.event["kind"] != "confirm":
            follower.transcript.own_ids.add(asked.id)
            follower.spawn(self._send(asked.id, answer))
        elif answer["option"] != "deny":
            follower.spawn(self._send_command(asked.id))
        else:
            follower.note("Nothing was done.")
        self.update()

    async def _send(self, question_id: str, answer: Json) -> None:
        try:
            await self._follower.request("session/answer", questionId=question_id, **answer)
        except ClientError as error:
            self._follower.transcript.own_ids.discard(question_id)
            if not (isinstance(error, RequestError) and error.code == Code.QUESTION_CLOSED):
                raise
