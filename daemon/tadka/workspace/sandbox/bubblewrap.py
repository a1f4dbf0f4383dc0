"""Builds the bubblewrap arguments that confine a command.

The whole file system is mounted read-only. Further mounts then make the workspace writable, protect
parts of it again, and hide secrets, sockets and temporary folders.
"""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.sandbox import Access, Sandbox
from tadka.workspace.aside.tracked import Tracked
from tadka.workspace.aside.watch import Watch
from tadka.workspace.paths import outside_program
from tadka.workspace.placeholders import remove_stale_placeholders
from tadka.workspace.sandbox import journal
from tadka.workspace.sandbox.keeper import OWN_NETWORK
from tadka.workspace.sandbox.mounts import marked, survey
from tadka.workspace.sandbox.outside import Outside, access_at, temporary_folders, user_home
from tadka.workspace.sandbox.refusals import Refusals
from tadka.workspace.sandbox.storage import clear_way

Env = Mapping[str, str]

ISOLATION = ["--unshare-all", "--cap-drop", "ALL", "--ro-bind", "/", "/"]
ISOLATION += ["--dev", "/dev", "--proc", "/proc"]


def why_no_sandbox(roots: Sequence[Path], env: Env) -> str | None:
    """Return why there can be no sandbox here and how to fix that, or None if there can be."""
    if sys.platform != "linux":
        return "it needs Linux"
    second = int(time.monotonic())
    return _check_machine(tuple(roots), env.get("PATH", ""), env.get("HOME", ""), second)


@lru_cache(maxsize=64)
def _check_machine(roots: tuple[Path, ...], path: str, home: str, second: int) -> str | None:
    """Return what keeps a sandbox from working. Each turn asks, so an answer lasts a `second`."""
    env = {"PATH": path, "HOME": home}
    if (program := outside_program("bwrap", roots, env)) is None:
        return "bubblewrap is not installed. Install the package `bubblewrap`"
    if outside_program("nsenter", roots, env) is None:
        return "nsenter is not installed. Install the package `util-linux`"
    for root in roots:
        for place in (user_home(env), *temporary_folders({})):
            if place.is_relative_to(root):
                return f"the workspace holds all of {place}. Work in a project's own folder"
    return _probe(program, second // 300)


@lru_cache(maxsize=4)
def _probe(program: str, period: int) -> str | None:
    """Try bubblewrap, and return why it fails. `period` only makes the cached answer expire."""
    try:
        argv = [program, *OWN_NETWORK, "--", program, *ISOLATION, "--", "/bin/sh", "-c", ":"]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{program} does not start ({error}). Install it again"
    if not done.returncode:
        return None
    stderr = done.stderr.decode(errors="replace").strip()[:200]
    return f"bubblewrap fails ({stderr}). Allow it user namespaces, which a container may forbid"


@dataclass
class Shared:
    """What a command shares with the rest of its session. By default, that is nothing."""

    tmp: Path | None = None
    """The folder that it sees as /tmp."""
    enter: list[str] = field(default_factory=list)
    """The command line that puts it on the session's network."""
    env: dict[str, str] = field(default_factory=dict)
    """The variables to add to its environment."""
    mounts: dict[str, Access] = field(default_factory=dict)
    """What it gets from Tadka's home: the project's caches."""
    settings: list[str] = field(default_factory=list)
    """The settings of the user's package tools, which it reads even in a temporary folder."""


class CommandSandbox:
    """The sandbox of one command. Its methods block on the disk."""

    def __init__(self, sandbox: Sandbox, cwd: Path, env: Env, command: str) -> None:
        from tadka.workspace.sandbox.git.command import CommandGit

        roots = tuple(filter(os.path.isdir, sandbox.roots))
        self._sandbox = replace(sandbox, roots=roots, caller=None)  # Caches must not hold a run.
        self._cwd, self._env, self._command = cwd, env, command
        self._cleanup = ExitStack()
        self._protected: set[tuple[str, int]] | None = None
        self._watch: Watch | None = None
        self._mounts: dict[str, Access] = {}
        session_id = sandbox.caller.session.session_id if sandbox.caller else ""
        self.git = CommandGit(self._sandbox, env, session_id, command)

    def build(self, shared: Shared) -> list[str]:
        """Return the bubblewrap command line that goes before the command's own arguments."""
        sandbox = self._sandbox
        if (program := outside_program("bwrap", sandbox.roots, self._env)) is None:
            raise ToolError("The command did not run: bubblewrap is no longer installed.")
        remove_stale_placeholders(sandbox.roots, sandbox)
        journal.sweep_abandoned(sandbox.private, self._env)
        found, outside = survey(sandbox), Outside(sandbox, self._env)
        mounts = self._mounts = outside.mounts(shared.settings, self._command) | found.mounts
        if sandbox.writable:
            self._watch = Watch.begin(sandbox, found.protected.values())
            self._cleanup.callback(self._watch.close)
            for name in self._watch.brought:
                mounts.pop(marked(name, os.path.isdir(name)), None)
        outside.hide_secrets(mounts)
        pinned = set(found.pinned)
        self.git.open(found.protected.values(), mounts, pinned)
        if self._watch:
            unmounted = {*self._watch.brought, *map(str, self.git.unguarded)}
            self._protected = {k for k, name in found.protected.items() if name not in unmounted}
            record = journal.recorded(self._watch, self.git.repositories.record())
            self._cleanup.enter_context(record)
        mounts |= shared.mounts
        argv = [*shared.enter, program, *ISOLATION]
        if sandbox.network or shared.enter:
            argv.append("--share-net")
        # Linux renames no folder that has a mount on it, even one that a later mount covers. Being
        # covered, these don't split the workspace into devices that no file can be renamed across.
        for folder in sorted({*pinned, *_ways_through_tmp(mounts, shared.tmp)}):
            argv += ["--ro-bind", folder, folder]
        argv += mount_arguments(mounts, shared.tmp)
        argv += self.git.arguments()
        return [*argv, "--setenv", "TMPDIR", "/tmp", "--chdir", str(self._cwd), "--"]

    def lost_a_path(self, complaint: bytes) -> bool:
        """Return whether bubblewrap complains of a path that has just gone, as a socket may."""
        named = (name for name in self._mounts if os.fsencode(name.rstrip("/")) in complaint)
        return not all(map(os.path.lexists, named))

    def newly_protected(self) -> list[str]:
        """Return the protected paths that the command made, where no mount could prevent it."""
        if self._protected is None:
            return []
        try:
            now = survey(self._sandbox, to_mount=False).protected
        except ToolError:
            return []  # The next command is refused, with the reason.
        return sorted(now[key] for key in now.keys() - self._protected)

    def close(self, refusals: Refusals) -> str:
        """Clean up, and set aside the protected files that are new. Return notes for the model."""
        with self._cleanup:
            new: list[str] = []
            try:
                new = self.newly_protected()
            finally:
                try:
                    notes = self.git.close(new)
                finally:
                    tracked = Tracked(self._sandbox.roots, self._env, self.git.repositories.known)
                    aside = self._watch.sweep(new, tracked) if self._watch else ""
            notes += aside
        mounted = partial(access_at, mounts=self._mounts)
        return refusals.explain(self._sandbox, self._cwd, user_home(self._env), mounted) + notes


def _ways_through_tmp(mounts: Mapping[str, Access], tmp: Path | None) -> list[str]:
    """Prepare a session's /tmp for the mounts in it, such as a workspace. Return what to pin."""
    top = Path("/tmp").resolve()
    points: list[Path] = []
    for name in sorted(name for name in mounts if name.startswith(f"{top}/")):
        point = Path(name).relative_to(top)
        if point.parts and not (points and point.is_relative_to(points[-1])):
            points.append(point)
    return clear_way(tmp, points) if tmp else []


def mount_arguments(mounts: Mapping[str, Access], tmp: Path | None) -> list[str]:
    """Turn mounts into arguments, sorted so that a folder is mounted before what is in it."""
    argv: list[str] = []
    remounts: list[str] = []
    temporary = f"{Path('/tmp').resolve()}/"
    for name, access in sorted(mounts.items()):
        path = name.rstrip("/")
        if access != "hidden":
            argv += ["--bind" if access == "write" else "--ro-bind", path, path]
        elif name == temporary:
            argv += ["--bind", str(tmp), path] if tmp else ["--tmpfs", path]
        elif name.endswith("/"):
            argv += ["--tmpfs", path]
            remounts += ["--remount-ro", path]
        else:
            argv += ["--ro-bind", os.devnull, path]  # The mount has no devices, so opening fails.
    return argv + remounts
