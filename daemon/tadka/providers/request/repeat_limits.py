"""Leaves the limits on length out of tools' schemas, for llama-server.

It builds one grammar from all the tools, and has none at all if anything in it repeats 2,000 times.
Nested counts are multiplied, so even small ones go. A `pattern` may hold such a count too. Each
tool still checks its own arguments.
"""

from dataclasses import replace
from typing import Any

from tadka.kernel.seams.provider import Request

_LIMITS = {"minLength", "maxLength", "minItems", "maxItems", "pattern"}
_HOLD_SCHEMAS = {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"}
_HOLD_NAMED_SCHEMAS = {"properties", "$defs", "definitions"}


def without_repeat_limits(request: Request) -> Request:
    """Return the request with schemas from which llama.cpp can build a grammar."""
    tools = [
        tool.model_copy(update={"input_schema": _unlimited(tool.input_schema)})
        for tool in request.tools
    ]
    return replace(request, tools=tools)


def _unlimited(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_unlimited(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for key, value in schema.items():
        if key in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            kept[key] = {name: _unlimited(each) for name, each in value.items()}
        elif key not in _LIMITS:
            kept[key] = _unlimited(value) if key in _HOLD_SCHEMAS else value
    return kept
