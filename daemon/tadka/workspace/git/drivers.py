"""Rewrites the user's filters and merge drivers so that git starts them safely.

Such a command may name a script of the project, which an agent may have rewritten. So it runs in a
sandbox wherever there can be one. It starts in the user's own checkout, even for a worktree: its
script is the user's version there, and git-crypt finds its key.
"""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from tadka.workspace.git.origin import checkout_for_drivers

SESSIONS_SANDBOX = "TADKA_DRIVER_SANDBOX"
"""The variable with bubblewrap's command line for a session's rules, in place of the default."""
SETTINGS = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$"
_LFS = re.compile(r"git[ -]lfs [\w %-]+")
"""Git LFS runs nothing from the project, and needs the network and the git directory."""
_LEAVE = "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE"


def to_guard(listing: bytes) -> dict[str, str]:
    """Return the commands to guard by their setting, from `git config -z --get-regexp SETTINGS`."""
    found = dict(each.partition("\n")[::2] for each in os.fsdecode(listing).split("\0")[:-1])
    return {name: line for name, line in found.items() if line and not _LFS.fullmatch(line)}


def guarding(commands: Mapping[str, str], top: Path, path: str, bubblewrap: str) -> dict[str, str]:
    """Return the variables under which git in the checkout `top` starts these commands safely."""
    checkout, settings = checkout_for_drivers(top), dict[str, str]()
    folders = [Path(each) for each in path.split(os.pathsep) if os.path.isabs(each)]
    folders = [checkout / f.relative_to(top) if f.is_relative_to(top) else f for f in folders]
    inside = shlex.join(["--chdir", str(checkout), "--setenv", "PATH", _search_path(folders)])
    for name, line in commands.items():
        driver, _, role = name.rpartition(".")
        if not bubblewrap:
            settings[name] = _in_folder(checkout, line, role, top)
            continue
        settings[name] = _confined(f"{bubblewrap} {inside}", line, role, top)
        if role != "driver":  # If the sandbox stops a filter, git must not go on without it.
            settings[f"{driver}.required"] = "true"
            if f"{driver}.process" not in commands:
                settings = {f"{driver}.clean": "cat", f"{driver}.smudge": "cat"} | settings
    if bubblewrap or not commands:  # Git itself looks there for LFS and the signer.
        folders = [each for each in folders if not each.resolve().is_relative_to(checkout)]
    variables = {"PATH": _search_path(folders), "GIT_CONFIG_COUNT": str(len(settings))}
    for number, (name, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def without_wrapping(complaint: str) -> str:
    """Take bubblewrap's long command line out of what git says of a driver that failed."""
    return re.sub(
        f"'{_LEAVE}; .* -- /bin/sh -c ('.*'|\\S+) sh.*'", r"\1 (in the sandbox)", complaint
    )


def _search_path(folders: list[Path]) -> str:
    return os.pathsep.join(map(str, folders)) or os.defpath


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
        line = _with_whole_paths(line, Path("/tmp"))  # A worktree is hidden from it.
        for option, file in (("--ro-bind", "%O"), ("--ro-bind", "%B"), ("--bind", "%A")):
            start += f" {option} {_with_whole_paths(file, top)} /tmp/{file}"
    return " ".join([start, "-- /bin/sh -c", shlex.quote(line), "sh", *names])


def _with_whole_paths(line: str, top: Path) -> str:
    """Put the folder before each of the files that git makes for a merge driver."""
    folder = _literal(shlex.quote(f"{top}/"), "driver")
    return re.sub("%(.)", lambda found: folder + found[0] if found[1] in "OAB" else found[0], line)


def _literal(text: str, role: str) -> str:
    """Escape the sign with which git's placeholders start. A `process` has none."""
    return text if role == "process" else text.replace("%", "%%")
