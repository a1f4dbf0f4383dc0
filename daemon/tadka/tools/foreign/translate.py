"""Applying the tables of names and arguments to one call."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import ValidationError

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.tool import Tool
from tadka.providers.text_tools.typed_text import allowed_types, decoded, typed
from tadka.tools import ask, coding_tools, present_plan, task_tools, web_tools
from tadka.tools.foreign.arguments import ALWAYS_DROPPED, ARGUMENTS
from tadka.tools.foreign.commands import as_script, patch_or_command
from tadka.tools.foreign.conversions import Args, folder_of_pattern, is_set
from tadka.tools.foreign.names import DIALECTS, Dialect, bare_name, folded, tool_for
from tadka.tools.patch import apply_patch
from tadka_protocol.messages import ToolCall

T = TypeVar("T")

MAX_LISTED = 20
"""The most calls that one call with a list becomes."""


def translate(tools: Mapping[str, Tool], call: ToolCall) -> list[ToolCall]:
    """Return the calls of these tools that a model's call stands for, which is mostly one.

    A call that Tadka can't honour comes back `invalid`, with advice. One that nothing here
    explains comes back as it was.
    """
    if call.invalid:
        return [call]
    written = call.name if call.name in tools else bare_name(call.name)
    name = written if written in tools else tool_for(written, call.args)
    if name and _is_tadkas(name, tools):
        try:
            meant = _calls_meant(name, call.args, DIALECTS.get(written, Dialect()), tools)
        except ToolError as error:
            return [call.model_copy(update={"name": name, "invalid": str(error)})]
    elif written in tools:
        meant = [(written, _typed(call.args, _properties(tools[written])))]
    else:
        return [call]
    # What the provider wants back, such as a signature, stays on the first call.
    (name, args), *others = meant
    first = call.model_copy(update={"name": name, "args": args})
    return [first, *(ToolCall(name=name, args=args) for name, args in others)]


def _is_tadkas(name: str, tools: Mapping[str, Tool]) -> bool:
    """Whether the agent has Tadka's tool of this name, or a form of it with fewer arguments."""
    if name not in ARGUMENTS or name not in tools:
        return False
    has, own = _properties(tools[name]).keys(), _own_properties().get(name, {}).keys()
    return has <= own and bool(has) == bool(own)


def _properties(tool: Tool) -> Args:
    properties = tool.spec.input_schema.get("properties")
    return properties if isinstance(properties, dict) else {}


@cache
def _own_properties() -> dict[str, Args]:
    """Return the schema of each argument of each of Tadka's tools."""
    tools = [*coding_tools(), *task_tools(), *web_tools(), apply_patch, ask, present_plan]
    made_for_each_agent: dict[str, Args] = {"task": {"agent": {}, "prompt": {}}}
    return {tool.spec.name: _properties(tool) for tool in tools} | made_for_each_agent


def _calls_meant(
    name: str, given: Args, dialect: Dialect, tools: Mapping[str, Tool]
) -> list[tuple[str, Args]]:
    properties = _own_properties()[name] | _properties(tools[name])
    given = {dialect.renamed.get(key, key): value for key, value in given.items()}
    calls = []
    for each in _one_for_each_item(name, given):
        args = _typed(_own_arguments(name, each), properties)
        args |= {key: value for key, value in dialect.defaults.items() if key not in args}
        if name == "edit" and isinstance(edits := args.get("edits"), list):
            args["edits"] = [_own_arguments(name, e) if isinstance(e, dict) else e for e in edits]
        if name == "find" and "path" in _properties(tools[name]):
            args |= folder_of_pattern(args)
        if name == "bash" and "command" in args:
            args["command"] = as_script(args["command"])
        may_be_patch = name == "bash" and _is_tadkas("apply_patch", tools)
        calls.append(patch_or_command(args) if may_be_patch else (name, args))
    return calls


def _one_for_each_item(name: str, given: Args) -> list[Args]:
    """Split a call that lists several files or questions. A bare item is the first argument."""
    key = next((key for key in ARGUMENTS[name].listed.split() if key in given), "")
    if not (key and (items := decoded(given[key])) and isinstance(items, list)):
        return [given]
    if len(items) > MAX_LISTED:
        raise ToolError(f"{key} has over {MAX_LISTED} items. Make a call of {name} for each.")
    shared = {other: value for other, value in given.items() if other != key}
    first = next(iter(_own_properties()[name]))
    return [shared | (item if isinstance(item, dict) else {first: item}) for item in items]


def _own_arguments(name: str, given: Args) -> Args:
    """Rename, drop and convert a call's arguments, or raise `ToolError` with advice."""
    table, own, args = ARGUMENTS[name], _own_names(name), dict[str, Any]()
    dropped = {folded(key) for key in f"{ALWAYS_DROPPED} {table.dropped}".split()}
    converted = dict(_by_name(table.converted))
    refused = dict(_by_name(table.refused))
    to_convert: dict[str, str] = {}
    for key, value in given.items():
        form = folded(key)
        if value is None and key not in own.values():
            continue
        if form in converted and value is not None:
            to_convert[form] = key
        elif form in own:
            if args.get(own[form]) not in (None, value) and value is not None:
                raise ToolError(f"{own[form]} is given twice, once as {key[:64]}. Give it once.")
            args[own[form]] = args.get(own[form]) if value is None else value
        elif form in refused:
            if is_set(value):
                raise ToolError(f"{name} has no {key[:64]}. {refused[form]} {_usage(name)}")
        elif form not in dropped:
            args[key] = value
    for key in (to_convert[form] for form in converted if form in to_convert):
        try:
            args |= converted[folded(key)](given[key], args)
        except ToolError as error:
            raise ToolError(f"{error} {_usage(name)}") from None
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise ToolError(f"{key[:64]} can't be used: {problem}. {_usage(name)}") from None
    return args


@cache
def _own_names(name: str) -> dict[str, str]:
    """Map each folded name that only needs renaming to the argument of Tadka's that it means."""
    renamed = {others: own for own, others in ARGUMENTS[name].renamed.items()}
    return dict(_by_name(renamed)) | {folded(own): own for own in _own_properties()[name]}


def _by_name(table: Mapping[str, T]) -> Iterator[tuple[str, T]]:
    return ((folded(name), value) for names, value in table.items() for name in names.split())


def _usage(name: str) -> str:
    return f"The call is {name}({', '.join(_own_properties()[name])})."


def _typed(args: Args, properties: Args) -> Args:
    return {key: _typed_value(value, properties.get(key)) for key, value in args.items()}


def _typed_value(value: Any, schema: Any) -> Any:
    """Return what a text spells, if the schema wants that and would refuse the text."""
    if not (isinstance(value, str) and isinstance(schema, dict)):
        return value
    if isinstance(choices := schema.get("enum"), list) and value not in choices:
        return value.lower() if value.lower() in choices else value
    types = allowed_types(schema)
    return typed(value, schema) if types and "string" not in types else value
