"""Fills a new worktree's submodules from a checkout's own copies, with no network. It all blocks.

Each gets a repository where `git submodule update` would put it, so git's commands work as usual.
Of the copy's settings, which could name programs, only the address of `origin` is taken.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from tadka.workspace.git import plain, refs
from tadka.workspace.git.checkout import Checkout, checkout_at, pointed_at
from tadka.workspace.git.left_out import submodule_names
from tadka.workspace.git.program import without_filters
from tadka.workspace.git.working import WorkingGit
from tadka.workspace.home_folders import remove_folder
from tadka_protocol.text import name_some

_START = "refs/remotes/checkout/start"
"""Marks the first commit as one that exists elsewhere, though it may never have been pushed."""


def fill_submodules(source: Path, git: WorkingGit) -> list[str]:
    """Check out each submodule whose commit the checkout `source` has. Return any notes."""
    if not (empty := _fill(source, git)):
        return []
    return [
        f"These submodules are empty, as {source} lacks their commits: {name_some(empty)}. "
        "A worktreeCreated hook can run `git submodule update --init`."
    ]


def _fill(source: Path, git: WorkingGit) -> list[str]:
    """Fill the submodules at every depth, and return the paths of those that stay empty."""
    empty: list[str] = []
    for name, path, commit in _submodules(git):
        inner = WorkingGit(git.folder / path, git.env)
        directory = pointed_at(git.folder) / "modules" / name
        if not plain.is_folder(inner.folder):
            continue  # A sparse checkout leaves it out.
        if (copy := checkout_at(source / path)) and _check_out(copy, inner, directory, commit):
            empty += (f"{path}/{each}" for each in _fill(copy.folder, inner))
        else:
            empty.append(path)
    return empty


def _submodules(git: WorkingGit) -> list[tuple[str, str, str]]:
    """List the name, path and commit of each submodule."""
    if not plain.read(git.folder / ".gitmodules"):
        return []
    names, found = submodule_names(git), []
    for line in git.fields("ls-files", "-z", "--stage"):
        mode, commit, _, path = line.replace("\t", " ", 1).split(" ", 3)
        if mode == "160000" and not {"", ".", ".."} & {*names.get(path, "").split("/")}:
            found.append((names[path], path, commit))
    return found


def _check_out(copy: Checkout, git: WorkingGit, directory: Path, commit: str) -> bool:
    """Make a submodule's repository from a copy of it. Return False if that lacks the commit."""
    if any(os.path.lexists(each / "HEAD") for each in (directory, directory.parent)):
        return False  # Its name collides with another submodule's.
    directory.parent.mkdir(parents=True, exist_ok=True)
    kind = "sha1" if len(commit) == 40 else "sha256"
    git.run("init", "--template=", f"--object-format={kind}", f"--separate-git-dir={directory}")
    for name in ("objects", "lfs/objects"):
        if plain.is_folder(folder := copy.common / name):
            shutil.copytree(folder, directory / name, True, None, _link, dirs_exist_ok=True)
    if shallow := plain.read(copy.common / "shallow"):
        plain.write(directory / "shallow", shallow)
    if git.run("cat-file", "-e", commit, accept=range(256)).returncode:
        remove_folder(directory)
        (git.folder / ".git").unlink()
        return False
    shared = {
        name: value
        for name, value in (refs.read_files(copy.common) | {_START: commit}).items()
        if name.startswith(("refs/remotes/", "refs/tags/")) and refs.is_id(value)
    }
    packed = "".join(f"{value} {name}\n" for name, value in shared.items())
    plain.write(directory / "packed-refs", os.fsencode(packed))
    plain.write(directory / "HEAD", f"{commit}\n".encode())
    git.run("config", "core.worktree", os.path.relpath(git.folder, directory))
    asked = "config", "--file", str(copy.common / "config"), "remote.origin.url"
    if url := os.fsdecode(git.run(*asked, accept=(0, 1)).stdout).removesuffix("\n"):
        git.run("remote", "add", "--", "origin", url)
    no_filters = without_filters(git.drivers())  # One could run a script of this commit.
    if git.run(*no_filters, "reset", "--hard", "--quiet", accept=range(256)).returncode:
        for each in (directory, git.folder):  # As with a partial clone, which lacks some files.
            remove_folder(each)
        git.folder.mkdir()
        return False
    return True


def _link(old: str, new: str) -> None:
    """Share an object's file, which git never changes, or else copy it."""
    try:
        os.link(old, new)
    except OSError:
        with suppress(FileNotFoundError):  # Git has just packed it, or it was a temporary file.
            shutil.copy2(old, new)
