"""Reads a reply as it streams, and holds back what may be a call written in tags."""

from collections.abc import Sequence

from tadka.kernel.seams.provider import Stream
from tadka.providers.request.reply import joined
from tadka.providers.request.stream_wrappers import Relay
from tadka.providers.text_tools.parse_tags import TAG, TAGS, find_tagged_calls
from tadka_protocol.messages import ToolCall, ToolSpec


class TagReader(Relay):
    """Passes text on up to the first tag. The rest waits until the reply shows what it was."""

    def __init__(self, stream: Stream, tools: Sequence[ToolSpec]) -> None:
        super().__init__(stream)
        self._tools = tools
        self._reset()

    def _reset(self) -> None:
        self._shown: list[str] = []
        self._held: list[str] = []
        self._has_tag = False

    def retry(self, reason: str, wait_seconds: float) -> None:
        self._reset()
        super().retry(reason, wait_seconds)

    def text(self, text: str) -> None:
        if self._has_tag:
            self._held.append(text)
            return
        text = "".join(self._held) + text
        if tag := TAG.search(text):
            self._has_tag, at = True, tag.start()
        elif (at := text.rfind("<")) < 0 or not any(each.startswith(text[at:]) for each in TAGS):
            at = len(text)
        self._held = [text[at:]]
        self._show(text[:at])

    def finish(self, whole: str, *, cut: bool, may_call: bool) -> tuple[str, list[ToolCall]]:
        """Show what turns out to be prose, and return all of the prose and the calls.

        `whole` is the reply's text, of which the provider may have streamed nothing.
        """
        shown, rest = joined(self._shown), joined(self._held)
        text = whole or shown + rest
        end, calls = len(text), list[ToolCall]()
        if may_call and TAG.search(text):
            end, calls = find_tagged_calls(text, {t.name: t for t in self._tools}, cut=cut)
        self._show(text[len(shown) : end] if calls or not shown else rest)
        return text[:end], calls

    def _show(self, text: str) -> None:
        if text:
            self._shown.append(text)
            self.stream.text(text)
