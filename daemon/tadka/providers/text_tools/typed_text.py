"""Reading an argument that came as text, as the type that its schema gives it."""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

_PYTHONS_WORDS = {"True": "true", "False": "false", "None": "null"}
_SCALARS = {bool: {"boolean"}, int: {"integer", "number"}, float: {"number", "integer"}}
_OTHERS = {type(None): {"null"}, list: {"array"}, dict: {"object"}}


def decoded(value: Any) -> Any:
    """Return the JSON value that a text spells, unless that is a text too. Else return `value`."""
    if isinstance(value, str):
        with suppress(ValueError, TypeError):  # The latter is for a lone surrogate.
            data = from_json(_PYTHONS_WORDS.get(value.strip(), value), allow_inf_nan=False)
            if not isinstance(data, str):
                return data
    return value


def typed(text: str, schema: Any) -> Any:
    """Return what a text spells, if the schema takes that. Where it takes text, `1` stays text."""
    types, value = allowed_types(schema), decoded(text)
    kinds = _OTHERS if "string" in types else _OTHERS | _SCALARS
    return value if not types or types.intersection(kinds.get(type(value), ())) else text


def allowed_types(schema: Any) -> set[str]:
    """Return the JSON types that a schema names, in any of its branches."""
    if not isinstance(schema, dict):
        return set()
    named = schema.get("type", [])
    types = set(map(str, named if isinstance(named, list) else [named]))
    if any(isinstance(choice, str) for choice in _listed(schema, "enum")):
        types.add("string")
    return types.union(*map(allowed_types, _listed(schema, "anyOf") + _listed(schema, "oneOf")))


def _listed(schema: dict[str, Any], key: str) -> list[Any]:
    return value if isinstance(value := schema.get(key), list) else []
