"""An answer that must be JSON of a given shape."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from tadka.kernel.errors import UsageError, explain
from tadka.kernel.schemas import check_schema, schema_problem

_FENCED = re.compile(r"^ *```[^\n`]*\n(.*?)\n? *```", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Output:
    schema: dict[str, Any]
    validate: Callable[[str], Any]
    """From JSON text to the value. Its `ValueError` is shown to the model."""
    dump: Callable[[Any], Any] = lambda value: value

    @classmethod
    def of_type(cls, kind: Any) -> Self:
        try:
            adapter = TypeAdapter[Any](kind)
            schema = adapter.json_schema()
        except PydanticUserError:
            raise UsageError(
                f"{kind!r} can't be an output_type, as it has no JSON Schema. Use a pydantic "
                "model, a dataclass, a TypedDict, or a plain type such as list[str]."
            ) from None
        return cls(
            schema,
            adapter.validate_json,
            lambda value: adapter.dump_python(value, mode="json", by_alias=True),
        )

    @classmethod
    def of_schema(cls, schema: dict[str, Any]) -> Self:
        check_schema(schema, "The output schema")

        def validate(text: str) -> Any:
            if problem := schema_problem(schema, value := json.loads(text)):
                raise ValueError(problem)
            return value

        return cls(schema, validate)

    @property
    def request(self) -> str:
        return (
            "When you are done, your final answer must be only JSON that fits this schema:\n"
            + json.dumps(self.schema, ensure_ascii=False, separators=(",", ":"))
        )

    def parse(self, answer: str) -> Any:
        """Raises `ValueError`, with what is wrong. A fence, or words around it, do no harm."""
        if (text := next(_json_in(answer), None)) is None:
            try:
                _DECODER.decode(answer.strip())
            except (ValueError, RecursionError) as error:
                raise ValueError(f"it is not JSON ({error})") from None
        try:
            return self.validate(text or "")
        except ValidationError as error:
            raise ValueError(explain(error)) from None


def _refuse(constant: str) -> None:
    raise ValueError(f"JSON has no {constant}")


_DECODER = json.JSONDecoder(parse_constant=_refuse)


def _json_in(answer: str) -> Iterator[str]:
    fenced = _FENCED.findall(answer) if answer.count("```") < 100 else []
    for text in (answer, *reversed(fenced)):
        with suppress(ValueError, RecursionError):
            _DECODER.decode(text.strip())
            yield text.strip()
    if opening := re.search(r"[{\[]", answer):
        with suppress(ValueError, RecursionError):
            yield answer[opening.start() : _DECODER.raw_decode(answer, opening.start())[1]]
