"""Points a command's environment at its worktree, where it led into the user's checkout.

Otherwise the tests in a worktree would import the checkout's code, by way of an editable install,
and pass or fail whatever the session had changed. Everything here blocks.
"""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from tadka.workspace.git import plain
from tadka.workspace.worktrees.record import CheckoutPair

_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")
_PACKAGE_AND_PLACE = re.compile(
    r"""['"]([\w.]+)['"][:,] ?['"](/[^'"]+?)(?:/__init__)?(?:\.py)?['"]"""
)
"""How the import hooks of setuptools and `editables` say where a package is."""


def for_worktree(env: Mapping[str, str], pair: CheckoutPair) -> dict[str, str]:
    """Return the variables that put the worktree's copies of folders before the checkout's."""

    def copy_of(name: str) -> str | None:
        # A virtualenv in the checkout may be a link, and so may the way to the checkout.
        for path in (Path(name), Path(os.path.realpath(name))) if os.path.isabs(name) else ():
            if path.is_relative_to(pair.checkout):
                copy = pair.worktree / path.relative_to(pair.checkout)
                return str(copy) if os.path.exists(copy) else None
        return None

    lists: dict[str, list[str]] = {name: [] for name in _SEARCH_PATHS}
    for name, entries in lists.items():
        for entry in env[name].split(os.pathsep) if env.get(name) else ():
            entries += [copy, entry] if (copy := copy_of(entry)) else [entry]
    # A virtualenv that was copied to the worktree still names the checkout.
    prefixes = {Path(each).parent for each in lists["PATH"] if os.path.isabs(each)}
    prefixes |= {Path(env[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if env.get(name)}
    editable = (folder for prefix in sorted(prefixes) for folder in _editable_folders(prefix))
    copies = filter(None, map(copy_of, editable))
    lists["PYTHONPATH"] += (each for each in copies if not _shadows_standard_library(each))
    changed = {name: os.pathsep.join(dict.fromkeys(each)) for name, each in lists.items() if each}
    if own := copy_of(env.get("VIRTUAL_ENV", "")):
        changed["VIRTUAL_ENV"] = own
    return changed


def _shadows_standard_library(folder: str) -> bool:
    """Whether a folder would hide a standard module, as `PYTHONPATH` comes before those."""
    return any(
        name.endswith(".py") or os.path.exists(f"{folder}/{name}/__init__.py")
        for name in plain.names(Path(folder))
        if name.removesuffix(".py") in sys.stdlib_module_names
    )


def _editable_folders(prefix: Path) -> Iterator[str]:
    """Yield the folders outside a Python installation that it imports packages from."""
    for packages in prefix.glob("lib/python3*/site-packages"):
        try:
            for name in sorted(os.listdir(packages)):
                if name.endswith(".pth"):
                    yield from map(str.rstrip, plain.text(packages.resolve() / name).splitlines())
                elif name.startswith(("__editable__", "_editable")) and name.endswith(".py"):
                    yield from _import_roots(plain.text(packages.resolve() / name))
        except OSError:
            continue  # Python can't read it either.


def _import_roots(import_hook: str) -> Iterator[str]:
    for package, place in _PACKAGE_AND_PLACE.findall(import_hook):
        if place.endswith(ending := f"/{package.replace('.', '/')}"):
            yield place.removesuffix(ending)
