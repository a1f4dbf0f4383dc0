"""Finds the paths in a sandbox's folders where the access changes. Each needs its own mount."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.sandbox import UNSEARCHED, Access, Sandbox
from tadka.workspace.sandbox.moved_secrets import follow_secrets
from tadka.workspace.sandbox.names import NamesInRules, is_secret_anywhere
from tadka.workspace.tree.listings import (
    EVERYTHING,
    Listing,
    folder_of,
    outermost_folders,
    tree_of,
    under,
)

MAX_FOLDERS = 200_000
MAX_MOUNTS = 2_000
"""The most mounts in one sandbox. bubblewrap takes at most 9,000 arguments."""


@dataclass
class Survey:
    """The mounts that some folders need. A folder's name ends in a slash."""

    mounts: dict[str, Access] = field(default_factory=dict)
    protected: dict[tuple[str, int], str] = field(default_factory=dict)
    """Each read-only path in a writable folder, by its name and inode."""
    pinned: set[str] = field(default_factory=set)
    """The folders that must not be renamed, since what they hold would lose its mount."""
    movable: set[str] = field(default_factory=set)
    """The secrets that are known by their own name, so that their folders need no pin."""

    def add(self, other: "Survey") -> None:
        self.mounts |= other.mounts
        self.protected |= other.protected
        self.pinned |= other.pinned
        self.movable |= other.movable


def survey(sandbox: Sandbox, *, to_mount: bool = True) -> Survey:
    """Find the sandbox's mounts, which blocks. Only the folders that have changed are looked at."""
    rules = Sandbox(  # Sandboxes that differ in nothing else share the work.
        sandbox.roots,
        sandbox.private,
        sandbox.writable,
        hidden=sandbox.hidden,
        read_only=sandbox.read_only,
        visible_within=sandbox.visible_within,
        writable_within=sandbox.writable_within,
    )
    found = Survey()
    for root in sandbox.roots:
        in_root = _surveyor(root, rules).survey()
        followed = follow_secrets(root, sandbox.private, in_root.movable)
        for name in [*filter(sandbox.hides, followed.secrets), *followed.unreadable]:
            in_root.mounts[name] = "hidden"
            # A job could move a secret while the next command's mounts are being made.
            if sandbox.is_job or not followed.is_stored or not is_secret_anywhere(name, rules):
                in_root.pinned.update(_folders_to_pin(name, rules))
        found.add(in_root)
        if to_mount:
            _check_size(root, mounts=len(found.mounts) + len(found.pinned))
    return found


def marked(path: str, is_folder: bool) -> str:
    """Return a path's name as a mount, which for a folder ends in a slash."""
    return f"{path}/" if is_folder else path


@dataclass(slots=True)
class _Folder:
    listing: Listing
    searched: list[tuple[str, Access]] = field(default_factory=list)  # Its subfolders.
    needs: Survey | None = None
    has_hidden_link: bool = False  # Where the link leads may change though the folder does not.


class _Surveyor:
    """Keeps the survey of one root up to date."""

    def __init__(self, root: Path, sandbox: Sandbox) -> None:
        self._tree, self._sandbox = tree_of(root), sandbox
        self._names = NamesInRules(sandbox)
        self._lock = threading.Lock()
        self._folders: dict[str, _Folder] = {}
        self._notable: dict[str, _Folder] = {}  # The few that add to the survey.

    def survey(self) -> Survey:
        top = self._tree.prefix
        found = Survey({top: self._sandbox.access(top)})
        with self._lock:
            try:
                self._update()
            except BaseException:
                self._folders, self._notable = {}, {}
                raise
            for folder in self._notable.values():
                found.add(folder.needs or Survey())
        return found

    def _update(self) -> None:
        changed = self._tree.changes(self)
        trees = outermost_folders(changed)
        earlier = {name: self._folders.pop(name) for name in under(trees, self._folders)}
        for name in under(trees, self._notable):
            del self._notable[name]
        stale = {name for name in map(folder_of, (*changed, *trees)) if name in self._folders}
        stale |= {name for name, folder in self._notable.items() if folder.has_hidden_link}
        stale |= {EVERYTHING} if not self._folders else set()
        stack = [(name, self._sandbox.access(self._tree.prefix + name)) for name in stale]
        while stack:
            name, access = stack.pop()
            listing, folder = self._tree.listing(name), self._folders.get(name, earlier.get(name))
            if folder is None or folder.listing is not listing or folder.has_hidden_link:
                folder = self._examine(name, access, listing)
            self._folders[name] = folder
            self._notable.pop(name, None)
            if folder.needs or folder.has_hidden_link:
                self._notable[name] = folder
            stack += [each for each in folder.searched if each[0] not in self._folders]
            _check_size(self._tree.root, folders=len(self._folders))

    def _examine(self, name: str, access: Access, listing: Listing) -> _Folder:
        sandbox, path = self._sandbox, self._tree.prefix + name
        folder = _Folder(listing)
        files = self._names.access_in(path, listing.files, "")
        folders = self._names.access_in(path, listing.folders, "/")
        folder.searched = [(f"{name}{n}/", a) for n, a in folders.items() if n not in UNSEARCHED]
        is_odd = listing.links or listing.special or listing.is_unreadable
        if not is_odd and {*files.values(), *folders.values()} <= {access}:
            return folder  # Nearly every folder ends here.
        needs = Survey()
        if listing.is_unreadable:
            # A command could open the folder with chmod, and nothing in it would have been hidden.
            needs.mounts[path] = "hidden"
        links = self._names.access_in(path, listing.links, "")
        special = self._names.access_in(path, listing.special, "")
        needs.mounts |= {path + n: a for n, a in files.items() if a != access}
        needs.mounts |= {f"{path}{n}/": a for n, a in folders.items() if a != access}
        if special and access != "hidden":
            needs.mounts |= dict.fromkeys((path + n for n in special), "hidden")
        entries = files | folders | links | special
        if access == "write":
            for entry in (n for n, a in entries.items() if a == "read"):
                needs.protected[entry, _identity(path, entry, listing)] = path + entry
        for mount, changed in needs.mounts.items():
            if changed == "hidden" and is_secret_anywhere(mount, sandbox):
                needs.movable.add(mount)
            elif changed == "hidden" or (changed == "read" and _depends_on_place(mount, sandbox)):
                needs.pinned.update(_folders_to_pin(mount, sandbox))
        for link in (path + n for n, a in links.items() if a == "hidden"):
            if sandbox.hides(link):
                folder.has_hidden_link = True
                needs.add(_hide_target(link, sandbox))
        folder.needs = needs if needs.mounts or needs.protected else None
        return folder


@lru_cache(maxsize=32)  # A session in a worktree takes two: its own, and the user's checkout.
def _surveyor(root: Path, sandbox: Sandbox) -> _Surveyor:
    return _Surveyor(root, sandbox)


def _identity(folder: str, entry: str, listing: Listing) -> int:
    if entry in listing.links:
        # A link has no mount, so it can be replaced, and its inode's number used again.
        with suppress(OSError):
            return hash(os.readlink(folder + entry))
    kinds = listing.files, listing.folders, listing.links, listing.special
    return next(kind[entry] for kind in kinds if entry in kind)


def _hide_target(link: str, sandbox: Sandbox) -> Survey:
    """Hide the file behind a secret's name. Unless that is a secret too, both stay in place."""
    target = os.path.realpath(link)
    if not os.path.isfile(target):
        return Survey()
    names = () if sandbox.hides(target) else (link, target)
    pinned = {folder for name in names for folder in _folders_to_pin(name, sandbox)}
    return Survey({target: "hidden"}, pinned=pinned)


def _depends_on_place(name: str, sandbox: Sandbox) -> bool:
    """Return whether a read-only path would be writable in another folder."""
    last = name[len(folder_of(name)) :]
    roots = filter(Path(name).is_relative_to, sandbox.roots)
    return any(sandbox.access(f"{root}/moved/{last}") != "read" for root in roots)


def _folders_to_pin(name: str, sandbox: Sandbox) -> Iterator[str]:
    """Yield the folders above a path that a command could rename."""
    if sandbox.writable:
        for root in sandbox.roots:
            yield from (str(each) for each in Path(name).parents if root in each.parents)


def _check_size(root: Path, *, folders: int = 0, mounts: int = 0) -> None:
    if folders > MAX_FOLDERS or mounts > MAX_MOUNTS:
        raise ToolError(
            f"The sandbox can't be built: {root} has over {MAX_FOLDERS:,} folders, or over "
            f"{MAX_MOUNTS:,} paths to hide or protect. The user must work in a smaller "
            "folder, or name folders in the rules in place of single files."
        )
