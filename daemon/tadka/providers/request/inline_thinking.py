"""Separates the reasoning that some servers leave in `<think>` tags at the start of a reply.

Some chat templates write the opening tag into the prompt, so the reply has only `</think>`. The
first such reply streams as an answer until the tag comes, and is then taken back. Its `Thinking`
block is marked, so that the next reply streams as thinking from its start.
"""

import re
from collections.abc import Sequence
from typing import Literal

from tadka.kernel.seams.provider import Stream
from tadka.providers.request.quoting import ends_in_quotation
from tadka.providers.request.stream_wrappers import Relay
from tadka_protocol.messages import Message, Text, Thinking

_OPEN, _CLOSE = "<think>", "</think>"
_LONGEST_INDENT = 16
_UNOPENED = "unopened"


def starts_in_thought(messages: Sequence[Message], model: str) -> bool:
    """Return whether the last reply was this model's, and had `</think>` with no opening tag."""
    last = next((each for each in reversed(messages) if each.role == "assistant"), None)
    blocks = last.content if last and last.model == model else []
    return any(isinstance(b, Thinking) and _UNOPENED in (b.opaque or {}) for b in blocks)


class InlineThinking(Relay):
    """Turns `<think>` text into thinking, in the stream and in the reply, for one attempt.

    If `leaves_tags` is False, only an opening tag starts a thought.
    """

    def __init__(
        self, stream: Stream, in_thought: bool = False, leaves_tags: bool | None = None
    ) -> None:
        super().__init__(stream)
        self._is_opened, self._is_closed = leaves_tags is False, False
        self._in_thought = in_thought and not self._is_opened
        self._place: Literal["start", "inside", "after", "unsure", "text"] = "start"
        """Text is `unsure` for as long as a `</think>` could still make it reasoning."""
        self._held = ""
        self._unsure: list[str] = []
        self._recent = ""

    def thinking(self, text: str) -> None:
        if text and self._place == "start":  # The server separates the reasoning itself.
            self._in_thought, self._is_opened = False, True
        self.stream.thinking(text)

    def text(self, text: str) -> None:
        text, self._held = self._held + text, ""
        if self._place == "start":
            text = self._start(text)
        if self._place == "unsure":
            text = self._watch_for_close(text)
        if self._place == "inside":
            text = self._think(text)
        if self._place == "after" and (text := text.lstrip()):
            self._place = "text"
        if text:
            self.stream.text(text)

    def finish(self, reply: Message) -> Message:
        """Stream what was held back, and move the reply's tagged text into a `Thinking` block."""
        if self._held:
            send = self.stream.text if self._place == "start" else self.stream.thinking
            send(self._held)
        first = next((block for block in reply.content if isinstance(block, Text)), None)
        if not first:
            return reply
        start = _unindented(first.text)
        if start.startswith(_OPEN) or (self._is_closed and _CLOSE in start):
            at = reply.content.index(first)
            thought, _, rest = start.removeprefix(_OPEN).partition(_CLOSE)
            first.text = rest.lstrip()
            thinking = Thinking(text=thought, opaque=None if self._is_opened else {_UNOPENED: True})
            reply.content[at : at + 1] = [thinking, first] if first.text else [thinking]
        elif self._place == "inside":
            self.stream.retry("What streamed as reasoning was the model's answer.", 0)
            self.stream.text(reply.text)
        return reply

    # Each of these takes the text that has come, and returns what it leaves for the next place.

    def _start(self, text: str) -> str:
        start = _unindented(text)
        if _OPEN.startswith(start) or _CLOSE[:-1].startswith(start):
            self._held = text
            return ""
        if start.startswith((_OPEN, _CLOSE)) or self._in_thought:
            self._place = "inside"
            self._is_opened |= start.startswith(_OPEN)
            return start.removeprefix(_OPEN)
        self._place = "text" if self._is_opened else "unsure"
        return text

    def _watch_for_close(self, text: str) -> str:
        self._unsure.append(text)
        self._recent = self._recent[-len(_CLOSE) :] + text
        if _CLOSE not in self._recent:
            return text
        whole = "".join(self._unsure)
        if _quotes_the_tag(whole.partition(_CLOSE)[0]):
            self._place = "text"
            return text
        if len(self._unsure) > 1:
            self.stream.retry("What streamed as the answer was the model's reasoning.", 0)
        self._place = "inside"
        return _unindented(whole)

    def _think(self, text: str) -> str:
        thought, closed, text = text.partition(_CLOSE)
        if closed:
            self._place, self._is_closed = "after", True
        elif (at := thought.rfind("<")) >= 0 and _CLOSE.startswith(thought[at:]):
            thought, self._held = thought[:at], thought[at:]
        self.stream.thinking(thought)
        return text


def _quotes_the_tag(before: str) -> bool:
    """Return whether the closing tag that follows this text belongs to an answer or a call."""
    line = re.sub(r"\\.", "", before.rpartition("\n")[2])
    in_string = line.count('"') % 2 == 1
    in_parameter = before.rfind("<parameter=") > before.rfind("</parameter>")
    is_introduced = before.endswith(tuple(" \t\"'([")) or before.rstrip().endswith(":")
    is_in_data = in_string or in_parameter
    return _OPEN in before or is_introduced or is_in_data or ends_in_quotation(before)


def _unindented(text: str) -> str:
    return text[:_LONGEST_INDENT].lstrip() + text[_LONGEST_INDENT:]
