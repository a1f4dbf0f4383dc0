"""Builds the JSON Schema of what a small model may say next, narrowed by the state of the task.

Any tool gets a flat call. Tools that look like the built-in ones also get guards against the
mistakes that such a model makes most: answering about a file that it never opened, editing text
that is not there, and reporting a change that it did not make.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from tadka.providers.constrained.progress import Goal, Progress
from tadka.providers.constrained.shown_tools import LINE_TOOLS, has_tool
from tadka_protocol.messages import ToolSpec

Schema = dict[str, Any]

_MAX_DEPTH = 6


def reply_schema(tools: Sequence[ToolSpec], progress: Progress, *, list_lines: bool) -> Schema:
    """Return the schema of a call of one of these shown tools, or of an answer.

    Args:
        list_lines: If true, a line tool takes only whole lines that the model has seen. That is
            for a second try, since one wrong first letter then leads to a wholly wrong line.
    """
    by_name = {tool.name: tool for tool in tools}
    if progress.unread and has_tool(tools, "read", "path"):
        # Given any other option, the model searches for the file's name and makes up the rest.
        return {"anyOf": [_call(by_name["read"], progress, path={"enum": progress.unread})]}
    goal = progress.goal_to_meet()
    fitting = [tool for tool in tools if _serves(tool, goal)]
    calls = [call for tool in fitting for call in _calls(tool, progress, list_lines)]
    if calls and goal:
        return {"anyOf": calls}
    answer = _goal([Goal.ANSWER], progress) | {"answer": {"type": "string"}}
    return {"anyOf": [*calls, _object(answer, [*answer])]}


def _serves(tool: ToolSpec, goal: Goal | None) -> bool:
    """Return whether a tool suits the first try at a goal."""
    if goal == Goal.ADD_FUNCTION and tool.name in ("replace_line", "delete_line"):
        return False
    # With `bash`, the model runs `sed` on a file that it never saw, and believes that it worked.
    return not (tool.name == "bash" and goal and goal.changes_files)


def _calls(tool: ToolSpec, progress: Progress, list_lines: bool) -> Iterator[Schema]:
    if tool is LINE_TOOLS.get(tool.name):
        for path, file in progress.files.items():
            if tool.name == "append":
                yield _call(tool, progress, path={"const": path})
            elif lines := file.choices():
                line = {"enum": lines} if list_lines else {"type": "string"}
                yield _call(tool, progress, path={"const": path}, line=line)
    elif has_tool([tool], "search", "pattern") and (words := progress.words_to_search()):
        yield _call(tool, progress, pattern={"enum": words})
    else:
        yield _call(tool, progress)


def _call(tool: ToolSpec, progress: Progress, **narrowed: Schema) -> Schema:
    """Return the schema of a call. The `narrowed` arguments are required."""
    goals = [goal for goal in progress.likely_goals() if _serves(tool, goal)]
    first = _goal(goals, progress) | {progress.tool_key: {"const": tool.name}}
    arguments = _arguments(tool)
    required = dict.fromkeys([*first, *arguments.get("required", ()), *narrowed])
    return _object(first | arguments.get("properties", {}) | narrowed, [*required])


def _goal(goals: list[Goal], progress: Progress) -> Schema:
    """Return the field with which the first reply to a request begins, if files can be changed."""
    is_asked = progress.has_goal and not progress.steps
    return {progress.goal_key: {"enum": [goal.value for goal in goals]}} if is_asked else {}


def _object(properties: Schema, required: list[str]) -> Schema:
    schema = {"type": "object", "properties": properties, "required": required}
    return {**schema, "additionalProperties": False}


def _arguments(tool: ToolSpec) -> Schema:
    """Return a tool's schema with references followed, and nothing that llama.cpp might refuse."""

    def simplify(schema: Any, depth: int) -> Schema:
        if not isinstance(schema, dict) or depth > _MAX_DEPTH:
            return {}
        if isinstance(reference := schema.get("$ref"), str):
            target: Any = tool.input_schema
            for part in reference.split("/")[1:]:
                target = target.get(part) if isinstance(target, dict) else None
            return simplify(target, depth + 1)
        # Patterns, formats and bounds are dropped: the tool checks its arguments anyway.
        plain = {key: schema[key] for key in ("type", "enum", "const", "required") if key in schema}
        if options := schema.get("anyOf") or schema.get("oneOf"):
            plain["anyOf"] = [simplify(option, depth + 1) for option in options]
        if "items" in schema:
            plain["items"] = simplify(schema["items"], depth + 1)
        if fields := schema.get("properties"):
            plain["properties"] = {name: simplify(sub, depth + 1) for name, sub in fields.items()}
        elif extra := schema.get("additionalProperties"):
            plain["additionalProperties"] = simplify(extra, depth + 1) or True
        return plain

    return simplify(tool.input_schema, 0)
