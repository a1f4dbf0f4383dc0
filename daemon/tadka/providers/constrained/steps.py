"""Turns what a small model wrote into a call of a real tool, or finds it to be a mistake."""

import re
from typing import Any

from tadka.providers.constrained.progress import Goal, Progress
from tadka.providers.constrained.seen_files import PAGE_NOTE, SeenFile, path_of
from tadka.providers.constrained.shown_tools import LINE_TOOLS, edits_files, has_tool, reads_parts
from tadka_protocol.messages import ToolCall

_WORD = re.compile(r"\w+")
_LINES_ABOVE = 5
_LINES_READ = 40


def real_call(fields: dict[str, Any], progress: Progress) -> ToolCall:
    """Return the call for a reply's fields. The call keeps them, for the model's history."""
    name = str(fields[progress.tool_key])
    args = {k: v for k, v in fields.items() if k not in (progress.goal_key, progress.tool_key)}
    if name in LINE_TOOLS and edits_files(progress.tools):
        return _line_call(name, fields, progress)
    if name == "read" and reads_parts(progress.tools):
        args |= _next_page(path_of(args), progress)
    return ToolCall(name=name, args=args, opaque={"reply": fields})


def _next_page(path: str, progress: Progress) -> dict[str, int]:
    """Return where to go on, if the model has just read a page of this file and asks again."""
    for call, result in progress.steps[-1:]:
        is_page = call.name == "read" and path_of(call.args) == path and "limit" not in call.args
        if is_page and (note := PAGE_NOTE.search(result.text)):
            return {"offset": int(note[2])}
    return {}


def _line_call(tool: str, fields: dict[str, Any], progress: Progress) -> ToolCall:
    """Return the `edit` for a call of a line tool, or the `read` that must come before it."""
    file = progress.files.get(path_of(fields), SeenFile())
    line, new = str(fields.get("line", "")), str(fields.get("new", ""))
    number = file.last_line() if tool == "append" else file.find(line)
    look = None
    if number is None and tool == "append":
        look = _read(fields, progress, offset=max(1, file.length - _LINES_READ + 1))
    elif number is not None and not file.was_read(number):
        # A line from a search is often only near the one to change, so the model first sees more.
        look = _read(fields, progress, offset=max(1, number - _LINES_ABOVE), limit=_LINES_READ)
    if look and reads_parts(progress.tools) and not progress.repeats(look):
        return look
    if number is None:
        return ToolCall(name=tool, invalid="that line was not shown. Read the file first.")
    old, new = file.edit_for(tool, number, line, new)
    args = {"path": fields["path"], "old_string": old, "new_string": new}
    return ToolCall(name="edit", args=args, opaque={"reply": fields})


def _read(fields: dict[str, Any], progress: Progress, **part: int) -> ToolCall:
    """Return a `read` of a part of the reply's file, as if the model had asked for it."""
    path = {"path": fields.get("path")}
    goal = {key: value for key, value in fields.items() if key == progress.goal_key}
    written = goal | {progress.tool_key: "read"} | path
    return ToolCall(name="read", args=path | part, opaque={"reply": written})


def is_wrong_tool(fields: dict[str, Any], call: ToolCall, progress: Progress) -> bool:
    """Return whether a call would lose text that the request means to keep, or do nothing."""
    tool, file = fields[progress.tool_key], progress.files.get(path_of(fields), SeenFile())
    if tool == "write" and has_tool(progress.tools, "write", "path", "content"):
        exists = progress.is_file(str(fields.get("path")))
        return exists and not file.is_rewritten_by(str(fields.get("content")))
    line, new = str(fields.get("line")), str(fields.get("new"))
    if call.name != "edit" or (number := file.find(line)) is None:
        return False
    if tool == "delete_line":
        return not file.is_whole_line(number, line)
    if tool != "replace_line":
        return False
    before, after = set(_WORD.findall(line)), set(_WORD.findall(new))
    goal = progress.goal_to_meet()
    if (goal == Goal.ADD_LINE and before - after) or (goal == Goal.REMOVE and after - before):
        return True
    return bool(call.args["old_string"] == call.args["new_string"])
