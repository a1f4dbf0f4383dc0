"""What programs may rely on, as a set of lines. Run as a module, it adds today's to the list."""

import importlib
import inspect
import json
import re
import subprocess
from pathlib import Path

from pydantic import BaseModel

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


def exports():
    """Of a class's methods, those that the manual names."""
    pages = [*ROOT.glob("docs/*.md"), *ROOT.glob("docs/examples/*.py")]
    named = {*re.findall(r"[`.]([a-z]\w*)[`(]", "".join(page.read_text() for page in pages))}

    def is_shown(name, function):
        return name in named and function.__module__.startswith("tadka")

    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield (title := f"{module.__name__}.{name}")
            found = getattr(module, name)
            members = (
                inspect.getmembers(found, inspect.isfunction) if inspect.isclass(found) else []
            )
            own = [(f"{title}.{n}", f) for n, f in members if is_shown(n, f)]
            for label, function in [(title, found), *own]:
                yield label
                yield from (f"{label}({each})" for each in _parameters(function))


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
