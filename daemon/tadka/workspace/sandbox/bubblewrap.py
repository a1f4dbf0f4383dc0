"""Builds the bubblewrap arguments that confine a command.

The whole file system is mounted read-only. Further mounts then make the workspace writable, protect
parts of it again, and hide secrets, sockets and temporary folders.
"""

import os
import re
import stat
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

from tadka.kernel.errors import ConfigError, ToolError
from tadka.kernel.seams.sandbox import Access, Sandbox
from tadka.workspace import ripgrep
from tadka.workspace.aside.tracked import Tracked
from tadka.workspace.aside.watch import Watch
from tadka.workspace.paths import outside_program, repository
from tadka.workspace.placeholders import remove_stale_placeholders
from tadka.workspace.sandbox import journal
from tadka.workspace.sandbox.keeper import OWN_NETWORK
from tadka.workspace.sandbox.mounts import marked, survey
from tadka.workspace.sandbox.refusals import Refusals
from tadka.workspace.sandbox.storage import clear_way
from tadka.workspace.user_files import load_object
from tadka.workspace.worktrees.record import checkout_pair_at, folder_name, usual_folder

Env = Mapping[str, str]

_ISOLATION = ["--unshare-all", "--cap-drop", "ALL", "--ro-bind", "/", "/"]
_ISOLATION += ["--dev", "/dev", "--proc", "/proc"]
_BOUND_SOCKET = re.compile(rb" \d+ (/.*)$", re.MULTILINE)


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
        for place in (_user_home(env), *_temporary_folders({})):
            if place.is_relative_to(root):
                return f"the workspace holds all of {place}. Work in a project's own folder"
    return _probe(program, second // 300)


@lru_cache(maxsize=4)
def _probe(program: str, period: int) -> str | None:
    """Try bubblewrap, and return why it fails. `period` only makes the cached answer expire."""
    try:
        argv = [program, *OWN_NETWORK, "--", program, *_ISOLATION, "--", "/bin/sh", "-c", ":"]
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
        self._pair = checkout_pair_at(roots[0]) if roots else None
        session_id = sandbox.caller.session.session_id if sandbox.caller else ""
        self.git = CommandGit(self._sandbox, env, session_id, command)

    def build(self, shared: Shared) -> list[str]:
        """Return the bubblewrap command line that goes before the command's own arguments."""
        sandbox = self._sandbox
        if (program := outside_program("bwrap", sandbox.roots, self._env)) is None:
            raise ToolError("The command did not run: bubblewrap is no longer installed.")
        remove_stale_placeholders(sandbox.roots, sandbox)
        journal.sweep_abandoned(sandbox.private, self._env)
        found = survey(sandbox)
        mounts = self._mounts = self._outside_mounts(shared.settings) | found.mounts
        if sandbox.writable:
            self._watch = Watch.begin(sandbox, found.protected.values())
            self._cleanup.callback(self._watch.close)
            for name in self._watch.brought:
                mounts.pop(marked(name, os.path.isdir(name)), None)
        if sandbox.private.is_dir():
            mounts[f"{sandbox.private}/"] = "hidden"
        for name in self._outside_secrets():
            if _access_at(name, mounts) != "hidden":
                mounts[name] = "hidden"
        pinned = set(found.pinned)
        self.git.open(found.protected.values(), mounts, pinned)
        if self._watch:
            unmounted = {*self._watch.brought, *map(str, self.git.unguarded)}
            self._protected = {k for k, name in found.protected.items() if name not in unmounted}
            record = journal.recorded(self._watch, self.git.repositories.record())
            self._cleanup.enter_context(record)
        mounts |= shared.mounts
        argv = [*shared.enter, program, *_ISOLATION]
        if sandbox.network or shared.enter:
            argv.append("--share-net")
        # Linux renames no folder that has a mount on it, even one that a later mount covers. Being
        # covered, these don't split the workspace into devices that no file can be renamed across.
        for folder in sorted({*pinned, *_ways_through_tmp(mounts, shared.tmp)}):
            argv += ["--ro-bind", folder, folder]
        argv += _arguments(mounts, shared.tmp)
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
        mounted = partial(_access_at, mounts=self._mounts)
        return refusals.explain(self._sandbox, self._cwd, _user_home(self._env), mounted) + notes

    def _outside_mounts(self, settings: list[str]) -> dict[str, Access]:
        """Hide the folders where sockets live, but show the programs and the repository in them."""
        env, roots = self._env, self._sandbox.roots
        places = _temporary_folders(env)
        if self._sandbox.visible_within:
            places.append(_user_home(env))
        # Other sessions' worktrees have copies of the files that the rules hide.
        places += filter(os.path.isdir, self._worktree_folders())
        places = [place for place in places if not any(map(place.is_relative_to, roots))]
        mounts: dict[str, Access] = {f"{place}/": "hidden" for place in places}
        needed = [*env.get("PATH", "").split(os.pathsep), env.get("VIRTUAL_ENV", "")]
        needed += [os.path.dirname(f) for f in needed if os.path.exists(f"{f}/../pyvenv.cfg")]
        needed.append(ripgrep.stand_in(self._command, env) or "")
        if not self._sandbox.visible_within:
            needed += [str(found) for found in map(repository, roots) if found]
            identity = (_user_home(env) / name for name in (".gitconfig", ".config/git/config"))
            needed += [str(path) for path in identity if not self._sandbox.hides(str(path))]
            needed += [name for name in settings if os.path.isfile(name)]
        if self._sandbox.network:
            needed.append(os.path.realpath("/etc/resolv.conf"))
        for path in filter(os.path.exists, filter(os.path.isabs, needed)):
            real = Path(os.path.realpath(path))
            name = marked(str(real), real.is_dir())
            is_own = any(real.is_relative_to(each) for each in (*roots, self._sandbox.private))
            exposes_all = any(place.is_relative_to(real) for place in places)
            if not is_own and not exposes_all and _access_at(name, mounts) == "hidden":
                mounts[name] = "read"
        return mounts

    def _worktree_folders(self) -> list[Path]:
        """Return the folders that hold nothing but Tadka's worktrees."""
        home = self._sandbox.private
        folders = [usual_folder(home)]
        with suppress(ConfigError):  # The user is told of a broken file when it is next read.
            if isinstance(own := load_object(home / "settings.json").get("worktreeFolder"), str):
                # The user may keep other things there too.
                folders += Path(os.path.expanduser(own)).glob(f"*-{'[0-9a-f]' * 8}")
        if self._pair and self._pair.worktree.parent.name == folder_name(self._pair.checkout):
            folders.append(self._pair.worktree.parent)
        return [Path(os.path.realpath(each)) for each in folders]

    def _outside_secrets(self) -> Iterator[str]:
        """Yield what to hide outside the workspace: denied paths there, and all live sockets."""
        from wcmatch import glob

        sandbox = self._sandbox
        globs = {each for paths in sandbox.hidden for each in paths.globs}
        others = {*filter(None, map(repository, sandbox.roots))} - {*sandbox.roots}
        covered, names = [*sandbox.roots], []
        if self._pair:
            others.add(self._pair.checkout)
            covered += self._worktree_folders()
        for root in others:
            with suppress(ToolError):  # The rest of a repository that is too large goes unsearched.
                around = Sandbox((root,), sandbox.private, False, hidden=sandbox.hidden)
                found = survey(around).mounts
                names += [name for name, access in found.items() if access == "hidden"]
                covered.append(root)
        inside = tuple(f"{glob.escape(str(root))}/" for root in covered)
        wanted = {g.removesuffix("/**") for g in globs if not g.startswith(("/**/", *inside))}
        # Patterns for any depth are tried only in the home and in the folders above the workspace.
        above = {parent for root in sandbox.roots for parent in root.parents}
        above -= set(_temporary_folders(self._env))
        wanted |= {os.path.join(glob.escape(str(p)), "*") for p in (*above, _user_home(self._env))}
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.MARK | glob.BRACE
        names += filter(sandbox.hides, glob.iglob([*wanted], flags=flags, limit=0))
        with suppress(OSError):
            bound = _BOUND_SOCKET.findall(Path("/proc/net/unix").read_bytes())
            # `is_socket` would raise for one in a folder that the user can't enter.
            reachable = filter(os.path.exists, map(os.fsdecode, set(bound)))
            names += [name for name in reachable if Path(name).is_socket()]
        for name in filter(os.path.exists, names):
            path = Path(os.path.realpath(name))
            path = _closed_folder_above(path) or path
            yield marked(str(path), path.is_dir())


def _closed_folder_above(path: Path) -> Path | None:
    """Return the folder above a path that root can enter, but not from inside a sandbox.

    There root has no power over other users' files, so nothing can be mounted in such a folder.
    """
    if os.geteuid() != 0:
        return None
    for folder in reversed(path.parents):
        with suppress(OSError):  # The folder has just been removed.
            status = folder.stat()
            in_group = status.st_gid in (os.getegid(), *os.getgroups())
            may_enter = status.st_mode & (stat.S_IXGRP if in_group else stat.S_IXOTH)
            if status.st_uid != 0 and not may_enter:
                return folder
    return None


def _ways_through_tmp(mounts: Mapping[str, Access], tmp: Path | None) -> list[str]:
    """Prepare a session's /tmp for the mounts in it, such as a workspace. Return what to pin."""
    top = Path("/tmp").resolve()
    points: list[Path] = []
    for name in sorted(name for name in mounts if name.startswith(f"{top}/")):
        point = Path(name).relative_to(top)
        if point.parts and not (points and point.is_relative_to(points[-1])):
            points.append(point)
    return clear_way(tmp, points) if tmp else []


def _arguments(mounts: Mapping[str, Access], tmp: Path | None) -> list[str]:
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


def _access_at(name: str, mounts: Mapping[str, Access]) -> Access:
    above = (f"{folder}/" for folder in Path(name).parents)
    return next((mounts[each] for each in (name, *above) if each in mounts), "read")


def _temporary_folders(env: Env) -> list[Path]:
    named = (env.get(name, "") for name in ("TMPDIR", "XDG_RUNTIME_DIR", "TMUX_TMPDIR"))
    places = filter(os.path.isabs, ("/tmp", "/var/tmp", "/run", "/var/run", *named))
    found = {Path(os.path.realpath(place)) for place in places if os.path.isdir(place)}
    return sorted(found - {Path("/"), _user_home(env)})


def _user_home(env: Env) -> Path:
    return Path(os.path.realpath(env.get("HOME") or Path.home()))
