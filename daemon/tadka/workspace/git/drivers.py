"""Keeps the user's filters and merge drivers from running what an agent wrote, unconfined.

Such a command may name a script of the project, or import one from its folder. Git would start it
in the folder that it works in, with the user's rights. So for a worktree of Tadka's, it is started
in the user's own checkout instead. Where the agent writes in that checkout, it is confined.
"""

import json
import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tadka.workspace.git.checkout import pointed_at
from tadka.workspace.paths import repository
from tadka.workspace.project import project_of, read_pointer

WORKTREE_RECORD = "tadka-worktree"
"""The file in a worktree's git directory that says that Tadka made it, and from where."""
CONFINE = "TADKA_CONFINE"
"""The variable that carries the start of bubblewrap's command line, where drivers need one."""
SETTINGS = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$"
_LFS = re.compile(r"git[ -]lfs [\w %-]+")
"""Git LFS runs nothing from the project, and needs the network and the git directory."""
_LEAVE = "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE"


def origin_of(top: Path) -> Path | None:
    """Return the user's checkout that a worktree of Tadka's came from. Any other has none."""
    if not os.path.isfile(top / ".git"):
        return None
    with suppress(ValueError, KeyError):
        origin = Path(json.loads(read_pointer(pointed_at(top) / WORKTREE_RECORD))["origin"])
        found, project = repository(origin), project_of(top)
        return found if found and found != top and project_of(found) == project else project
    return None


def to_guard(listing: bytes) -> dict[str, str]:
    """Return the commands to guard by their setting, from `git config -z --get-regexp SETTINGS`."""
    found = dict(each.partition("\n")[::2] for each in os.fsdecode(listing).split("\0")[:-1])
    return {name: line for name, line in found.items() if line and not _LFS.fullmatch(line)}


def guarding(commands: Mapping[str, str], top: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables under which git in the checkout `top` starts these commands safely."""
    origin, confine = origin_of(top), env.get(CONFINE)
    settings, path = dict[str, str](), env.get("PATH", os.defpath)
    for name, line in commands.items():
        driver, _, role = name.rpartition(".")
        if not confine:
            settings[name] = _in_folder(origin or top, line, role, top)
            continue
        settings[name] = _confined(f"{confine} --setenv PATH {shlex.quote(path)}", line, role, top)
        if role != "driver":  # If the sandbox stops a filter, git must not go on without it.
            settings[f"{driver}.required"] = "true"
            if f"{driver}.process" not in commands:
                settings = {f"{driver}.clean": "cat", f"{driver}.smudge": "cat"} | settings
    folders = [Path(each) for each in path.split(os.pathsep) if os.path.isabs(each)]
    if origin:
        folders = [origin / f.relative_to(top) if f.is_relative_to(top) else f for f in folders]
    if confine:
        folders = [each for each in folders if not each.resolve().is_relative_to(origin or top)]
    variables = {"PATH": os.pathsep.join(map(str, folders)), "GIT_CONFIG_COUNT": str(len(settings))}
    for number, (name, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def _in_folder(folder: Path, line: str, role: str, top: Path) -> str:
    start = _literal(f"cd {shlex.quote(str(folder))} || exit; {_LEAVE}; ", role)
    return start + (_with_whole_paths(line, top) if role == "driver" else line)


def _confined(bubblewrap: str, line: str, role: str, top: Path) -> str:
    start, names = _literal(f"{_LEAVE}; {bubblewrap}", role), list[str]()

    def as_argument(found: re.Match[str]) -> str:
        """Git quotes a name for one shell only, so the inner shell gets it as an argument."""
        if found[1] not in "fPSXY":
            return found[0]
        names.append(found[0])
        return f'"${{{len(names)}}}"'

    if role != "process":
        line = re.sub("%(.)", as_argument, line)
    if role == "driver":
        line = _with_whole_paths(line, top)
        start += _with_whole_paths(" --ro-bind %O %O --ro-bind %B %B --bind %A %A", top)
    return " ".join([start, "-- /bin/sh -c", shlex.quote(line), "sh", *names])


def _with_whole_paths(line: str, top: Path) -> str:
    """Put the folder before each of the files that git makes for a merge driver."""
    folder = _literal(shlex.quote(f"{top}/"), "driver")
    return re.sub("%(.)", lambda found: folder + found[0] if found[1] in "OAB" else found[0], line)


def _literal(text: str, role: str) -> str:
    """Escape the sign with which git's placeholders start. A `process` has none."""
    return text if role == "process" else text.replace("%", "%%")
