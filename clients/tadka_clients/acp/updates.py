"""A session's events as ACP's updates."""

import os
import re
import time
from collections.abc import Iterator
from typing import Any

from acp import schema

from tadka_clients.deltas import DeltaJoiner
from tadka_protocol import events as e
from tadka_protocol.diffs import TITLE, FileDiff, file_diffs
from tadka_protocol.messages import Text, Thinking
from tadka_protocol.text import one_line

_KINDS: dict[str, schema.ToolKind] = {
    **dict.fromkeys(("read", "diagnostics"), "read"),
    **dict.fromkeys(("edit", "write", "apply_patch"), "edit"),
    **dict.fromkeys(("find", "search", "search_tools"), "search"),
    **dict.fromkeys(("bash", "job_input", "program"), "execute"),
    **dict.fromkeys(("web_fetch", "web_search", "network"), "fetch"),
    "task": "think",
    "present_plan": "switch_mode",
}
_LIVE_CHARACTERS, _LIVE_SECONDS = 4_000, 0.2


def fenced(text: str, language: str = "") -> str:
    """Put text in a code fence, so that an editor does not draw it as Markdown."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _code_span(line: str) -> str:
    """Make a line inline code, so that no file name in it is drawn as Markdown."""
    ticks = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{ticks}{line}{ticks}"


def content(text: str) -> list[Any]:
    return [schema.ContentToolCallContent(content=schema.TextContentBlock(text=text))]


def agent_text(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(content=schema.TextContentBlock(text=text))


def file_edit(path: str, old: str | None, new: str) -> schema.FileEditToolCallContent:
    return schema.FileEditToolCallContent(path=path, old_text=old, new_text=new)


def remark(text: str) -> Any:
    return agent_text(f"\n\n> {one_line(text, 1000)}\n\n")


def call_id(event: e.Event) -> str:
    """Return a call's id for ACP. A sub-agent's ids may clash, so they get its session's id."""
    child = event.child_session_id if isinstance(event, e.Question) else None
    owner = child or (event.session_id if event.root_session_id else None)
    own = event.call_id or getattr(event, "question_id", "")
    return f"{owner}:{own}" if owner else own


class Updates:
    def __init__(self, cwd: str) -> None:
        self.own_prompts: set[str | None] = set()
        self.tasks: dict[str, e.Task] = {}
        self.last_review = ""
        self._cwd = cwd
        self._joiner = DeltaJoiner()
        self._calls: dict[str, str] = {}
        """The end of each open call's output."""
        self._shown_at = 0.0
        self._own_run: str | None = None

    def translate(self, event: e.Event) -> Iterator[Any]:
        match event:
            case e.ToolStarted():
                yield from self.announce(event, event.tool, event.title, event.args)
                yield schema.ToolCallProgress(tool_call_id=call_id(event), status="in_progress")
            case e.ToolFinished():
                yield from self.announce(event, event.tool, event.title or event.tool, None)
                del self._calls[key := call_id(event)]
                shown = _hunks(event, self._cwd) or (
                    content(fenced(event.text)) if event.text else []
                )
                status: schema.ToolCallStatus = "failed" if event.is_error else "completed"
                yield schema.ToolCallProgress(tool_call_id=key, status=status, content=shown)
            case e.Delta(call_id=str()) if (key := call_id(event)) in self._calls:
                self._calls[key] = (self._calls[key] + event.text)[-_LIVE_CHARACTERS:]
                if time.monotonic() - self._shown_at > _LIVE_SECONDS:
                    self._shown_at = time.monotonic()
                    shown = content(fenced(self._calls[key]))
                    yield schema.ToolCallProgress(tool_call_id=key, content=shown)
            case e.Answered() if event.question_id in self._calls:
                # A question that is about no call, such as a host's, was shown as a call.
                del self._calls[event.question_id]
                status = "failed" if event.withdrawn or event.option == "deny" else "completed"
                yield schema.ToolCallProgress(tool_call_id=event.question_id, status=status)
            case e.Info(is_table=True):
                yield agent_text(f"\n\n{fenced(event.text)}\n\n")
            case e.Info():
                yield remark(event.text)
            case _ if event.root_session_id:
                pass
            case e.Delta(call_id=None):
                new = self._joiner.add(event.kind, event.text, event.offset, event.draft)
                yield from _chunk(event.kind, new)
            case e.MessageAdded():
                yield from self._message(event)
            case e.Retry():
                self._joiner.clear()
                yield remark(f"Trying again in {event.wait_seconds:.0f} s: {event.reason}")
            case e.Progress() if not event.done:
                yield remark(event.title)
            case e.Checked():
                yield remark(_code_span(event.summary))
            case e.Compacted():
                yield remark(f"Compacted {event.dropped} messages into a summary.")
            case e.Rewound(conversation=True):
                yield remark("The conversation was rewound: the model has forgotten part of it.")
            case e.Reviewed():
                self.last_review = event.summary
                yield remark(_code_span(event.summary))
            case e.RunStarted() if event.prompt_id in self.own_prompts:
                self._own_run = event.run_id
            case e.RunFinished():
                self._joiner.clear()
                if event.stopped_by == "finish":
                    yield agent_text(event.output_text)
                elif event.error and event.run_id != self._own_run:  # No reply will carry it.
                    yield remark(event.error.message)
                if event.changes:
                    yield remark(_code_span(event.changes.summary))
            case e.Configured(title=str()):
                yield schema.SessionInfoUpdate(title=event.title)
            case e.Task():
                self.tasks[event.task_id] = event
                kept = (task for task in self.tasks.values() if task.status != "cancelled")
                yield schema.AgentPlanUpdate(entries=[*map(_plan_entry, kept)])

    def announce(
        self, event: e.Event, tool: str, title: str, args: dict[str, Any] | None
    ) -> Iterator[Any]:
        """Yield the start of a tool call, unless the editor already knows of the call."""
        if (key := call_id(event)) not in self._calls:
            self._calls[key] = ""
            path = (args or {}).get("path")
            places = []
            if isinstance(path, str) and "://" not in path:
                places.append(schema.ToolCallLocation(path=os.path.join(self._cwd, path)))
            yield schema.ToolCallStart(
                tool_call_id=key,
                title=one_line(title, 300),
                name=tool,
                kind=_KINDS.get(tool, "other"),
                status="pending",
                locations=places,
                raw_input=args,
            )

    def _message(self, event: e.MessageAdded) -> Iterator[Any]:
        message = event.message
        if message.role == "user" and event.prompt_id not in self.own_prompts:
            typed = schema.TextContentBlock(text=message.typed)
            yield schema.UserMessageChunk(content=typed, message_id=event.prompt_id)
        elif message.role == "assistant":
            for kind, wanted in (("thinking", Thinking), ("text", Text)):
                blocks = (b for b in message.content if isinstance(b, Text | Thinking))
                whole = "".join(block.text for block in blocks if isinstance(block, wanted))
                yield from _chunk(kind, whole[self._joiner.length(kind) :])
            self._joiner.clear()


def _plan_entry(task: e.Task) -> schema.PlanEntry:
    fields = {"content": task.subject, "status": task.status, "priority": "medium"}
    return schema.PlanEntry.model_validate(fields)


def _chunk(kind: str, text: str) -> Iterator[Any]:
    if text:
        update = schema.AgentMessageChunk if kind == "text" else schema.AgentThoughtChunk
        yield update(content=schema.TextContentBlock(text=text))


def _hunks(event: e.ToolFinished, cwd: str) -> list[Any]:
    if event.diff and event.diff.startswith(TITLE):
        return patch_content(event.diff, cwd)
    if not (event.diff and event.files):
        return []
    path = next(iter(event.files))
    return [edit for file in file_diffs(event.diff) for edit in _edits(path, file)]


def patch_content(diff: str, cwd: str) -> list[Any]:
    """Return a diff of several files. ACP has no form for a move or a deletion, so words say it."""
    found = []
    for file in file_diffs(diff):
        edits = _edits(os.path.join(cwd, file.new_name or file.old_name or ""), file)
        if not edits or file.old_name not in (None, file.new_name):
            found += content(fenced(file.heading))
        found += edits
    return found


def _edits(path: str, file: FileDiff) -> list[Any]:
    """Return each hunk of a file as a pair of old and new text, which is ACP's form."""
    found = []
    for hunk in re.split(r"(?m)^@@ .*\n", file.hunks)[1:]:
        lines = re.findall(r".*\n", hunk)
        old, new = ("".join(x[1:] for x in lines if x[0] in marks) for marks in (" -", " +"))
        found.append(file_edit(path, None if file.old_name is None else old, new))
    return found
