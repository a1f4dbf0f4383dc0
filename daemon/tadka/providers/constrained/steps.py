"""Turns what a small model wrote into a call of a real tool, or finds it to be a mistake."""

import re
from typing import Any

from tadka.providers.constrained.progress import Goal, Progress
from tadka.providers.constrained.seen_files import path_of
from tadka.providers.constrained.shown_tools import LINE_TOOLS, edits_files, has_tool, reads_parts
from tadka_protocol.messages import ToolCall

_LINES_ABOVE = 5
_LINES_READ = 40


def real_call(fields: dict[str, Any], progress: Progress) -> ToolCall:
    """Return the call for a reply's fields. The call keeps them, for the model's history."""
    name = str(fields[progress.tool_key])
    own = {key: fields[key] for key in (progress.goal_key, progress.tool_key) if key in fields}
    args = {key: value for key, value in fields.items() if key not in own}
    file = progress.files.get(path_of(args))
    if name not in LINE_TOOLS or not edits_files(progress.tools) or file is None:
        return ToolCall(name=name, args=args, opaque={"reply": fields})
    path = {"path": args["path"]}
    line, new = str(args.get("line", "")), str(args.get("new", ""))
    if (number := file.last_line() if name == "append" else file.find(line)) is None:
        return ToolCall(name=name, invalid="that line was not shown. Read the file first.")
    # A line from a search is often only near the one to change, so the model first sees more.
    part = path | {"offset": max(1, number - _LINES_ABOVE), "limit": _LINES_READ}
    as_read = own | {progress.tool_key: "read"} | path
    look = ToolCall(name="read", args=part, opaque={"reply": as_read})
    if reads_parts(progress.tools) and not file.was_read(number) and not progress.repeats(look):
        return look
    old, new = file.edit_for(name, number, line, new)
    args = path | {"old_string": old, "new_string": new}
    return ToolCall(name="edit", args=args, opaque={"reply": fields})


def is_wrong_tool(fields: dict[str, Any], call: ToolCall, progress: Progress) -> bool:
    """Return whether a call would lose text that the request means to keep, or do nothing."""
    if call.name == "write" and has_tool(progress.tools, "write", "path", "content"):
        return progress.is_file(str(call.args.get("path")))
    if call.name != "edit" or fields[progress.tool_key] != "replace_line":
        return False
    old, new = (set(re.findall(r"\w+", str(fields.get(key)))) for key in ("line", "new"))
    goal = progress.goal_to_meet()
    if (goal == Goal.ADD_LINE and old - new) or (goal == Goal.REMOVE and new - old):
        return True
    return bool(call.args["old_string"] == call.args["new_string"])
