"""What the environment means to both sides: which home, its socket, and whether to record."""

import os
import stat
from collections.abc import Mapping

_LONGEST_SOCKET_PATH = 100  # macOS takes 103 bytes, Linux 107.


def home_folder(env: Mapping[str, str] = os.environ) -> str:
    return os.path.realpath(os.path.expanduser(env.get("TADKA_HOME") or "~/.tadka"))


def records(env: Mapping[str, str]) -> bool:
    """Whether the sessions that this client opens are stored."""
    return env.get("TADKA_NO_RECORD", "").lower() in ("", "0", "false", "no")


def lock_path(home: str) -> str:
    """The daemon holds this file's lock, and writes its pid there. SIGUSR1 restores its socket."""
    return os.path.join(home, "daemon.lock")


def socket_path(home: str) -> str:
    """`daemon.sock` in the home, or a name under /tmp when that path is too long for a socket."""
    path = os.path.join(home, "daemon.sock")
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        return path
    import hashlib

    # Not TMPDIR: an editor and a terminal may disagree on it.
    folder = f"/tmp/tadka-{os.getuid()}"
    os.makedirs(folder, mode=0o700, exist_ok=True)
    found = os.lstat(folder)
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise PermissionError(
            f"{folder} is not a private folder of yours. Remove it, or use a shorter TADKA_HOME."
        )
    return os.path.join(folder, hashlib.sha256(os.fsencode(home)).hexdigest()[:24] + ".sock")
