"""Reads a reply as it streams, and holds back what may be a call written in tags."""

from collections.abc import Sequence

from tadka.kernel.seams.provider import Request, Stream
from tadka.providers.request.reply import joined
from tadka.providers.request.stream_wrappers import Relay
from tadka.providers.text_tools.parse_tags import TAG, TAGS, find_tagged_calls
from tadka_protocol.messages import Text, ToolCall, ToolResult


class TagReader(Relay):
    """Passes text on up to the first tag. The rest waits until the reply shows what it was."""

    def __init__(self, stream: Stream, request: Request) -> None:
        super().__init__(stream)
        self._request = request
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

    def finish(
        self, whole: str, *, cut: bool, may_call: bool, native: Sequence[ToolCall] = ()
    ) -> tuple[str, list[ToolCall]]:
        """Show what turns out to be prose, and return all of the prose and the calls.

        `whole` is the reply's text, of which the provider may have streamed nothing. If the server
        has read `native` calls from the reply, tags count only as a second copy of those.
        """
        shown, rest = joined(self._shown), joined(self._held)
        text = whole or shown + rest
        end, calls = len(text), list[ToolCall]()
        if may_call and TAG.search(text):
            tools = {tool.name: tool for tool in self._request.tools}
            end, calls = find_tagged_calls(text, tools, cut=cut, shown=self._tags_given())
        made = [(call.name, call.args) for call in native]
        if made and any((call.name, call.args) not in made for call in calls):
            end, calls = len(text), []
        self._show(text[len(shown) : end] if calls or not shown else rest)
        return text[:end], calls

    def _tags_given(self) -> str:
        """Join the prompts and results that hold a tag, which the reply may be quoting."""
        given = (each for each in self._request.messages if each.role != "assistant")
        texts = (b.text for each in given for b in each.content if isinstance(b, Text | ToolResult))
        return "\n".join(filter(TAG.search, texts))

    def _show(self, text: str) -> None:
        if text:
            self._shown.append(text)
            self.stream.text(text)
