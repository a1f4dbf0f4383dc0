"""What programs may rely on, as a set of lines. Run as a module, it adds today's to the list."""

import importlib
import inspect
import json
import re
import subprocess
from pathlib import Path

from pydantic import BaseModel

from tadka import State
from tadka.providers.local import Local
from tadka.testing import FakeModel
from tadka_clients import Session
from tadka_clients.cli import COMMANDS
from tests.support.home import ROOT, TADKA

PINNED = Path(__file__).with_name("surface.txt")
MODULES = (
    "tadka",
    "tadka.errors",
    "tadka.tools",
    "tadka.providers",
    "tadka.mcp",
    "tadka.store",
    "tadka.testing",
    "tadka_clients",
)


WIRE = "complete describe models"
MEMBERS = {
    "Runner": "run run_sync stream steer cancel compact state refs",
    "State": "session_id history messages pending_calls answer usage tasks refs add_user_message "
    "add_notice pin snapshot restore fork",
    "Run": "agent turns",
    "ToolContext": "state workspace output jobs",
    "Host": "attended emit ask",
    "Provider": "name complete",
    "Stream": "text thinking retry progress info",
    "SqliteStore": "load sessions delete close",
    "FakeModel": "requests",
    "Client": "new open sessions changes models request close",
    "Session": "id run stream events prompt wait answer cancel withdraw get configure command "
    "compact fork rewind artifact delete",
    **dict.fromkeys(("Anthropic", "Ollama", "OpenAIChat", "OpenAIResponses"), WIRE),
}
ONLY_GIVEN = ("Run", "ToolContext", "Session", "McpServer")
"""Tadka makes these, so their constructors are its own."""


def exports():
    made = {"State": State(), "FakeModel": FakeModel([]), "Session": Session(None, "")}
    yield from ("Local", *(f"Local({each})" for each in _parameters(Local)))
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield (title := f"{module.__name__}.{name}")
            found = getattr(module, name)
            if name not in ONLY_GIVEN:
                yield from (f"{title}({each})" for each in _parameters(found))
            has = {*dir(made.get(name, found)), *getattr(found, "__annotations__", ())}
            for member in has.intersection(MEMBERS.get(name, "").split()):
                yield f"{title}.{member}"
                parameters = _parameters(getattr(found, member, None))
                yield from (f"{title}.{member}({each})" for each in parameters)


def _parameters(function):
    if isinstance(function, type) and issubclass(function, BaseModel):
        yield from function.model_fields  # Its signature is only made at its first use.
        return
    try:
        given = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return
    for place, each in enumerate(given):
        if each.name != "self" and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield each.name if each.kind == each.KEYWORD_ONLY else f"{place}: {each.name}"


def flags():
    for command in ([], *([name] for name in COMMANDS)):
        shown = subprocess.check_output([TADKA, *command, "--help"], text=True)
        for flag in re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+)", shown):
            yield " ".join(["tadka", *command, flag])


def protocol():
    """A field that stays optional has a line of its own, so none can become required."""
    schema = json.loads((ROOT / "protocol/schema.json").read_text())
    for part in ("requests", "notifications", "events"):
        yield from (f"{part} {name}" for name in schema[part])
    yield from (f"error {name} {code}" for name, code in schema["errors"].items())
    for name, definition in schema["$defs"].items():
        for field in definition.get("properties", ()):
            is_ours_to_read = name.endswith("Params") and field not in definition.get(
                "required", ()
            )
            yield from (f"{name}.{field}", *[f"{name}.{field}?"] * is_ours_to_read)


def today():
    return {*exports(), *flags(), *protocol()}


if __name__ == "__main__":
    PINNED.touch()
    PINNED.write_text("\n".join(sorted({*PINNED.read_text().splitlines(), *today()})) + "\n")
