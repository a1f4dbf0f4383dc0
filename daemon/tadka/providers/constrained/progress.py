"""What a small model has done so far about the present request, worked out from the history."""

import os
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path

from tadka.kernel.seams.provider import Request
from tadka.providers.constrained.focus import plain_words, search_words
from tadka.providers.constrained.seen_files import path_of, seen_files
from tadka.providers.constrained.shown_tools import as_written, edits_files, own_key
from tadka_protocol.messages import Message, Text, ToolCall, ToolResult


class Goal(StrEnum):
    """What a request asks for. The model says which in its first reply."""

    ANSWER = "answer a question"
    RUN = "run a command"
    CHANGE = "change or fix something"
    ADD_LINE = "add an item"
    ADD_FUNCTION = "write a new function"
    CREATE = "create a new file"
    REMOVE = "remove something"

    @property
    def changes_files(self) -> bool:
        return self not in (Goal.ANSWER, Goal.RUN)


_VERBS = {
    "add|append|insert": [Goal.ADD_LINE, Goal.ADD_FUNCTION, Goal.CREATE],
    "create|write": [Goal.CREATE, Goal.ADD_FUNCTION],
    "delete|drop|remove": [Goal.REMOVE],
}
_QUESTION = re.compile(r"(what|which|where|who|why|when|how)\b[^?]*\?|(explain|describe) [^,\n]*")
_PATH = re.compile(r"[\w./~+-]+")
_MAX_WORDS = 500
_MAX_NAMED_FILES = 3
_CALLS_TO_CHANGE = 8
"""A model that set out to change something may give up after this many calls."""


class Progress:
    """The state of the task before one turn. The constructor reads the disk."""

    def __init__(self, request: Request, with_goal: bool) -> None:
        self.has_goal = with_goal and edits_files(request.tools)
        """Whether the model says what kind of request it has, and is held to that."""
        self.tools = request.tools
        self.tool_key, self.goal_key = own_key("tool", self.tools), own_key("wanted", self.tools)
        self._cwd = request.cwd
        self._looking = {tool.name for tool in self.tools if tool.risk == "read"}
        messages = list(request.messages)
        start = max((i for i, m in enumerate(messages) if m.role == "user"), default=0)
        self.prompt = messages[start]
        self.steps = list(_calls_with_results(messages[start:]))
        """The calls made for this prompt, with their results."""
        all_steps = list(_calls_with_results(messages, with_attachments=True))
        self.files = seen_files(all_steps)
        # Any try counts, even one that was denied, or the model could never give up.
        calls = [call for call, result in all_steps if not result.is_error]
        calls += [call for call, _ in self.steps]
        opened = {path_of(call.args) for call in calls if call.name in ("read", "write")}
        self.unread = [path for path in self._named_files() if path not in opened]
        """The files that the prompt names, and that the model has yet to open."""

    def only_asks(self) -> bool:
        """Return whether the prompt is plainly a question, so that nothing may be written."""
        text = self.prompt.typed.strip().lower()
        return bool(_QUESTION.fullmatch(text)) and not re.search(r" and |\. ", text)

    def likely_goals(self) -> list[Goal]:
        """Return the goals that the prompt may have. Asked freely, the model sees only changes."""
        if self.only_asks():
            return [Goal.ANSWER, Goal.RUN]
        start = r"(?:^|[.,:] |please )"
        verbs = [v for v in _VERBS if re.search(rf"{start}(?:{v}) ", self.prompt.typed.lower())]
        if len(verbs) != 1:
            return [*Goal]
        return [Goal.ANSWER, Goal.RUN, *_VERBS[verbs[0]]]

    def goal_to_meet(self) -> Goal | None:
        """Return the kind of change that the model set out to make, until it has tried to."""
        if not (self.has_goal and 0 < len(self.steps) < _CALLS_TO_CHANGE):
            return None
        if any(call.name not in self._looking for call, _ in self.steps):
            return None  # A denied call counts too: the user's refusal must end the matter.
        goal = as_written(self.steps[0][0], self.tool_key).get(self.goal_key)
        return next((each for each in Goal if each == goal and each.changes_files), None)

    def repeats(self, call: ToolCall) -> bool:
        """Return whether the same call was made before, with nothing new to expect of it."""
        is_last = True
        for earlier, result in reversed(self.steps):
            if (earlier.name, earlier.args) == (call.name, call.args):
                return is_last or not result.is_error  # An error may have asked for a read first.
            if earlier.name not in self._looking and not result.is_error:
                break
            is_last = False
        return False

    def words_to_search(self) -> list[str]:
        """Return the patterns that the next search may have, or none if it may have any."""
        searches = [step for step in self.steps if step[0].name == "search"]
        text = self.prompt.typed
        if not searches:
            words = search_words(text) if edits_files(self.tools) else []
        elif searches[-1][1].text.startswith("No matches."):
            words = [*search_words(text), *plain_words(text)]
        else:
            words = []
        tried = {str(call.args.get("pattern")) for call, _ in searches}
        return [word for word in dict.fromkeys(words) if word not in tried][:_MAX_WORDS]

    def is_file(self, path: str) -> bool:
        return self._cwd is not None and os.path.isfile(Path(self._cwd, os.path.expanduser(path)))

    def _named_files(self) -> list[str]:
        # The file that an editor has open counts only if the user named none.
        named = self._files_in(self.prompt.typed) or self._files_in(self.prompt.text)
        # A prompt with more quotes a log or a listing, and is not about those files.
        return named if len(named) <= _MAX_NAMED_FILES else []

    def _files_in(self, text: str) -> list[str]:
        words = [*dict.fromkeys(word.rstrip("./~+-") for word in _PATH.findall(text))][:_MAX_WORDS]
        return [*dict.fromkeys(os.path.normpath(word) for word in words if self.is_file(word))]


def _calls_with_results(
    messages: Sequence[Message], with_attachments: bool = False
) -> Iterator[tuple[ToolCall, ToolResult]]:
    """Yield each call with its result. An attached file is given as a `read`."""
    calls: dict[str, ToolCall] = {}
    for message in messages:
        for block in message.content:
            if isinstance(block, ToolCall):
                calls[block.id] = block
            elif isinstance(block, ToolResult):
                yield calls[block.call_id], block
            elif with_attachments and isinstance(block, Text) and block.source and block.files:
                page = Text(text=block.text.removesuffix("\n</attached>"))
                read = ToolCall(name="read", args={"path": block.source})
                yield read, ToolResult(call_id="", name="read", content=[page])
