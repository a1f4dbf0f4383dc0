"""How every type of the protocol is written as JSON."""

from collections.abc import Callable, Container
from functools import partial
from operator import is_
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, core_schema

T = TypeVar("T")

Maybe = Annotated[T | None, Field(exclude_if=partial(is_, None))]
"""A field that is left out of the JSON when it has no value."""


class Open:
    """Marks a `Literal` that later releases may add to, so that any string is read."""

    def __get_pydantic_core_schema__(self, source: Any, handler: object) -> CoreSchema:
        known = {"examples": list(get_args(source))}
        return core_schema.str_schema(metadata={"pydantic_js_updates": known})


class Model(BaseModel):
    """camelCase in JSON, snake_case in Python. Unknown fields are ignored."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
        cache_strings="keys",  # Cached values would pin a daemon's heap at its peak.
    )


class Record(Model):
    """Part of a log. Unknown fields are kept, so a copy of a later release's log loses nothing."""

    model_config = ConfigDict(extra="allow")


def tag_among(known: Container[str]) -> Callable[[Any], str]:
    """A union's discriminator that sends a `type` from a later release to "unknown"."""

    def tag(value: Any) -> str:
        name = value.get("type") if isinstance(value, dict) else getattr(value, "type", None)
        return name if isinstance(name, str) and name in known else "unknown"

    return tag
