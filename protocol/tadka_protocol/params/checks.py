"""The command of a check, as several requests take it."""

from typing import Annotated

from pydantic import AfterValidator, Field


def _stripped_check(command: str) -> str:
    if command.isspace():  # As from variables that are not set. The run would pass unchecked.
        raise ValueError("the command is blank; give one such as 'make test'")
    return command.strip()


CheckCommand = Annotated[str, Field(max_length=10_000), AfterValidator(_stripped_check)]
