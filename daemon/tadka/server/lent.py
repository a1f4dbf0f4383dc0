"""Tools that a client lends to a session, and runs itself when sent `tool/call`."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pygls.exceptions import JsonRpcException

from tadka.kernel.errors import ToolError, UsageError
from tadka.kernel.function import explain
from tadka.kernel.tool import Action, ToolContext, ToolOutput
from tadka.server.connection import Connection
from tadka_protocol.messages import ToolSpec
from tadka_protocol.methods import TOOL_CALL, ToolCallParams, ToolCallResult

TIMEOUT_SECONDS = 600


def check_spec(spec: ToolSpec) -> None:
    from jsonschema import Draft202012Validator, SchemaError, validators

    schema = spec.input_schema
    if schema.get("type") != "object":
        raise UsageError(f'The inputSchema of the tool {spec.name} needs "type": "object".')
    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise UsageError(
            f"The inputSchema of the tool {spec.name} is not a JSON Schema: {error.message}. "
            f"Fix it at {error.json_path}."
        ) from None


@dataclass(frozen=True)
class LentTool:
    spec: ToolSpec
    lender: Callable[[str], Connection | None]
    """Who lends a tool right now. It may be another client than when the run began."""

    def prepare(self, args: dict[str, Any], context: ToolContext) -> Action:
        self._validate(args)
        name = self.spec.name
        params = ToolCallParams(
            session_id=context.state.session_id, call_id=context.call_id, name=name, args=args
        )
        # In the schema's order, so that the model can't choose which argument rules look at.
        named = (args.get(key) for key in self.spec.input_schema.get("properties", ()))
        subject = next((value for value in named if isinstance(value, str)), None)
        texts = tuple(value for value in args.values() if isinstance(value, str))
        title = f"{name} {subject}" if subject else name
        return Action(self.spec, title, lambda: self._call(params), subject=subject, mentions=texts)

    def _validate(self, args: dict[str, Any]) -> None:
        from jsonschema import Draft202012Validator, exceptions, validators
        from referencing import Registry
        from referencing.exceptions import Unresolvable

        schema = self.spec.input_schema
        # With a registry of its own, the validator never fetches a `$ref`.
        validator = validators.validator_for(schema, Draft202012Validator)
        try:
            error = exceptions.best_match(validator(schema, registry=Registry()).iter_errors(args))
        except Unresolvable as broken:
            raise ToolError(f"This tool can't be used: its schema lacks {broken.ref}.") from None
        if error:
            raise ToolError(
                f"Invalid arguments at {error.json_path}: {error.message[:500]}. Call it again."
            )

    async def _call(self, params: ToolCallParams) -> ToolOutput:
        if (client := self.lender(params.name)) is None:
            raise ToolError("This call did not run: the client that lent this tool has left.")
        unknown = "so the call may or may not have run"
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                reply = await client.endpoint.request(TOOL_CALL.name, params.model_dump())
            result = ToolCallResult.model_validate(reply)
        except ConnectionError:
            raise ToolError(f"The client that lent this tool has left, {unknown}.") from None
        except TimeoutError:
            raise ToolError(f"No answer came in {TIMEOUT_SECONDS} s, {unknown}.") from None
        except JsonRpcException as error:
            raise ToolError(error.message) from None
        except ValidationError as error:
            raise ToolError(
                f"Its client gave no valid result ({explain(error)}), {unknown}."
            ) from None
        return ToolOutput(result.text, result.is_error, tuple(result.images))
