"""Finds the work in a checkout that no commit of it would hold. Everything here blocks.

An agent may have written the settings of a repository inside the checkout, and may be writing them
now. So git never looks at such a repository's files under its settings. They are compared by the
outer repository's git, and its objects are read by `Git`, which has no files to filter.
"""

import filecmp
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tadka.kernel.seams.sandbox import UNSEARCHED
from tadka.workspace.git import plain, refs
from tadka.workspace.git.checkout import Checkout, Git, checkout_at, pointed_at
from tadka.workspace.git.origin import WORKTREE_RECORD, origin_of
from tadka.workspace.git.snapshot import SUBMODULE
from tadka.workspace.git.working import WorkingGit, joined
from tadka.workspace.paths import repository

DENIED = "a guardrail or a `read` rule denies it"
IGNORED = "git ignores it"
OWN_REPOSITORY = "it is a repository of its own"
OWN_COMMITS = "the submodule has commits that are nowhere else"
_UNCOMMITTED = "the submodule has uncommitted changes"
_NOT_CHECKED_OUT = "the submodule is not checked out, so git does not see the files there"
_WRITTEN = "tadka-written"
"""The file in a worktree's git directory that lists what the agent's file tools wrote."""


def left_out(git: WorkingGit, untracked: Iterable[str]) -> dict[str, str]:
    """Say why each path is left out. `untracked` has those that a snapshot did not take."""
    reasons = {path: OWN_REPOSITORY if path.endswith("/") else DENIED for path in untracked}
    gitlinks = _gitlinks(git.fields("ls-files", "-z", "--stage"))
    submodules = submodule_names(git) if gitlinks else ()
    for path in gitlinks:
        if (git.folder / path / ".git").exists() and path not in submodules:
            reasons[f"{path}/"] = OWN_REPOSITORY
        elif reason := _work_in_submodule(git, git.folder / path):
            reasons[f"{path}/"] = reason
    if origin := origin_of(git.folder):  # Elsewhere, what is ignored is not the agent's.
        reasons |= dict.fromkeys(_written_and_ignored(git, origin), IGNORED)
        if refs.stashes(git.own, refs.OWN_STASH):
            reasons[refs.OWN_STASH] = "it is a stash that was never popped"
        for folder in _ignored_repositories(git):
            if _work_in_submodule(git, folder):
                reasons[f"{folder.relative_to(git.folder)}/"] = OWN_REPOSITORY
    return reasons


def note_written(paths: Iterable[Path], cwd: Path) -> None:
    """Note that file tools wrote these in a worktree, so that they count even if ignored."""
    top = repository(cwd) or cwd
    if (pointed_at(top) / WORKTREE_RECORD).exists():
        with suppress(OSError), (pointed_at(top) / _WRITTEN).open("ab") as file:
            file.write(joined(str(path.relative_to(top)) for path in paths if top in path.parents))


def copy_commit(git: WorkingGit, source: Path, target: Path, commit: str) -> None:
    """Give one checkout of a submodule a commit that another has."""
    reader, giver, taker = _reader(git), checkout_at(source), checkout_at(target)
    if not (giver and taker and reader.types(giver.own, [commit])):
        return
    if not reader.types(taker.own, [commit]):
        theirs = reader.lines(taker.own, "rev-parse", "--all", "HEAD")
        wanted = "\n".join([commit, *(f"^{each}" for each in reader.types(giver.own, theirs)), ""])
        pack = reader.run(giver.own, "pack-objects", "--revs", "--stdout", stdin=wanted.encode())
        reader.run(taker.own, "index-pack", "--stdin", "--strict", stdin=pack)
    refs.keep_from_gc(taker.common, [("HEAD", commit)])


def submodule_names(git: WorkingGit) -> dict[str, str]:
    """Return the name of each submodule that `.gitmodules` lists, by its path."""
    asked = "config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"
    settings = os.fsdecode(git.run(*asked, accept=range(256)).stdout).split("\0")[:-1]
    return {
        path: key.removeprefix("submodule.").removesuffix(".path")
        for key, _, path in (each.partition("\n") for each in settings)
    }


def _gitlinks(listing: Iterable[str]) -> set[str]:
    return {line.partition("\t")[2] for line in listing if line.startswith(SUBMODULE)}


def _work_in_submodule(git: WorkingGit, folder: Path) -> str | None:
    if not os.path.lexists(folder / ".git"):
        return _NOT_CHECKED_OUT if plain.names(folder) else None
    if (nested := checkout_at(folder)) is None:
        return OWN_REPOSITORY
    try:
        if _has_uncommitted(git, nested):
            return _UNCOMMITTED
        return OWN_COMMITS if _has_own_commits(git, nested) else None
    except OSError:  # It has no commit yet, or is damaged.
        return OWN_REPOSITORY


def _has_uncommitted(git: WorkingGit, nested: Checkout) -> bool:
    reader, index = _reader(git), nested.own / "index"
    if reader.run(nested.own, "diff-index", "--cached", "--name-only", "HEAD", "--"):
        return True
    there = (f"--git-dir={git.own}", "-C", str(nested.folder), "--work-tree=.", "ls-files", "-z")
    if git.fields(*there, "--modified", "--others", "--exclude-standard", index=index):
        return True
    inner = _gitlinks(git.fields(*there, "--stage", index=index))
    below = (nested.folder / path for path in inner)
    return any(_work_in_submodule(git, each) for each in below if nested.folder in each.parents)


def _has_own_commits(git: WorkingGit, nested: Checkout) -> bool:
    """Whether a repository has commits that neither its remotes nor the user's copy of it has."""
    reader = _reader(git)
    own = reader.lines(nested.own, "rev-list", "--all", "--not", "--remotes", "--tags", "--")
    origin = origin_of(git.folder)
    users = origin and checkout_at(origin / nested.folder.relative_to(git.folder))
    return len(reader.types(users.own, own) if users else ()) < len(own)


def _written_and_ignored(git: WorkingGit, origin: Path) -> Iterator[str]:
    top, names = git.folder, {*plain.text(git.own / _WRITTEN).split("\0")}
    there = (name for name in names if (top / name).is_file())
    written = [name for name in there if (top / name).resolve() == top / name]
    for name in git.ignored(name for name in written if repository((top / name).parent) == top):
        if not ((origin / name).is_file() and filecmp.cmp(top / name, origin / name, False)):
            yield name


def _ignored_repositories(git: WorkingGit) -> Iterator[Path]:
    ignored = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    for name in git.fields(*ignored):
        if name.endswith("/") and not UNSEARCHED.intersection(name.split("/")):
            for place, folders, files in os.walk(git.folder / name):
                if ".git" in folders or ".git" in files:
                    yield Path(place)
                folders[:] = [each for each in folders if each not in UNSEARCHED]


def _reader(git: WorkingGit) -> Git:
    return Git([git.folder], git.env)
