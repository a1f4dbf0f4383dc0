"""How every type of the protocol is written as JSON."""

from collections.abc import Callable, Container
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

T = TypeVar("T")

Maybe = Annotated[T | None, Field(exclude_if=lambda value: value is None)]
"""A field that is left out of the JSON when it has no value."""


class Model(BaseModel):
    """camelCase in JSON, snake_case in Python. Unknown fields are ignored."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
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
