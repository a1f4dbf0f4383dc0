"""Prepares every run of git outside the sandbox, so that it runs no code that a repository names.

A sandboxed command may have written the repository's settings, and these can name programs.
Filters and merge drivers are not turned off here: see `without_filters` and `drivers.py`.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tadka.workspace.paths import outside_program

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",  # An older git would take `false` for a program's name.
    "log.showSignature=false",
    "log.diffMerges=separate",  # `remerge` runs merge drivers.
    "submodule.recurse=false",
)
_EMPTY = "TADKA_EMPTY"
_VARIABLES = {
    # A partial clone would fetch a missing object, by a command that the repository names.
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",  # A command that only reads leaves the index alone.
    "LC_ALL": "C",
    _EMPTY: "",
}


def git_command(roots: Sequence[Path], env: Mapping[str, str], *settings: str) -> list[str]:
    """Return the start of git's command line, or raise `FileNotFoundError` if there is no git."""
    if (program := outside_program("git", roots, env)) is None:
        raise FileNotFoundError("git is not installed")
    return [program, *(word for each in (*_SETTINGS, *settings) for word in ("-c", each))]


def git_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Return the environment to run git in, with none of the user's `GIT_` variables."""
    return {name: value for name, value in env.items() if not name.startswith("GIT_")} | _VARIABLES


def without_filters(settings: Iterable[str]) -> list[str]:
    """Return the options that turn off the filters among the names of a repository's settings.

    Git passes a working file through its filter to compare it, and may do so to write the index.
    """
    names = {name for name in settings if name.startswith("filter.")}
    names |= {f"{name.rpartition('.')[0]}.required" for name in names}
    return [f"--config-env={name}={_EMPTY}" for name in sorted(names)]
