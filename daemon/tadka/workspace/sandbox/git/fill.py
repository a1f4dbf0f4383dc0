"""Fills a stand-in from the real git directory."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from tadka.kernel.seams.sandbox import Sandbox
from tadka.workspace.git import plain, refs, stamps
from tadka.workspace.git.checkout import Checkout, Git
from tadka.workspace.git.entries import pattern
from tadka.workspace.sandbox.git import index, sparse, state
from tadka.workspace.sandbox.git.stand_in import REAL, Purpose, Record, StandIn

ALTERNATES = "objects/info/alternates"
_MAX_REFLOGS = 100
_COPIED = ("config", "config.worktree", "shallow", "commondir", "gitdir", "locked")
_OF_OTHER_WORKTREES = (
    *("HEAD", "gitdir", "commondir", "BISECT_START", "BISECT_LOG"),
    *("rebase-merge/head-name", "rebase-apply/head-name"),
)
SCRATCH = (
    *("COMMIT_EDITMSG", "TAG_EDITMSG", "NOTES_EDITMSG", "EDIT_DESCRIPTION", "MERGE_RR"),
    *("BISECT_RUN", "rr-cache", "gc.pid", "gc.log", "lfs", "packed-refs"),
    *("branches", "description"),
)
"""Names that git writes as it goes. A stand-in starts without them."""


def refresh(
    git: Git, stand_in: StandIn, checkouts: Sequence[Checkout], purpose: Purpose, sandbox: Sandbox
) -> None:
    """Make a stand-in match the real directory, unless it still does."""
    if (old := stand_in.record) and old.purpose == purpose and stamps.hold(old.real):
        return
    stand_in.clear()
    common, base = stand_in.common, stand_in.base
    directories = sorted({common, *(each.own for each in checkouts)})
    record = Record(purpose, stamps.take_if_settled(directories))
    for name in plain.names(common / "worktrees"):  # Git must know which branches they hold.
        for part in _OF_OTHER_WORKTREES:
            _copy(stand_in, common / "worktrees" / name / part)
        plain.write(base / "worktrees" / name / "locked", b"It is outside the sandbox.")
    for directory in directories:
        if directory != common:
            (stand_in.in_base(directory) / "locked").unlink()
        _fill_directory(stand_in, directory)
        record.borrowed += [str(each) for each in _borrowed(directory)]
    _show_own_stashes(stand_in, checkouts[0])
    for checkout in checkouts:
        record.indexes[str(checkout.folder)] = index.copy(
            git, stand_in, checkout, purpose.hidden, purpose.read_only
        )
    record.excludes = "".join(_excludes(checkouts, purpose.hidden))
    sparse.leave_out(git, stand_in, checkouts, record, sandbox)
    _append(base / "config", sparse.SETTINGS if record.is_sparse else "")
    _append(base / "info/exclude", record.excludes)
    if any(index.is_split(each) for each in checkouts):
        _append(base / "config", "\n[core]\n\tsplitIndex = false\n")
    plain.write(base / ALTERNATES, f"../{REAL}/objects\n".encode())
    for name in (REAL, "objects/pack", *(os.path.relpath(b, common) for b in record.borrowed)):
        (base / name).mkdir(parents=True, exist_ok=True)
    for name in plain.names(common):  # What other tools keep there can be read.
        is_private = name.startswith(("index", "sharedindex.", "tmp_")) or name.endswith(".lock")
        is_private = is_private or name in (*SCRATCH, "logs", "modules", "worktrees", refs.DROPPED)
        if not is_private and not state.is_state(name) and not os.path.lexists(base / name):
            real = common / name
            (base / name).symlink_to(real.readlink() if real.is_symlink() else f"{REAL}/{name}")
    shutil.copytree(base, stand_in.view, symlinks=True)
    for place, _, _ in os.walk(stand_in.view):
        os.utime(place, (0, 0))  # Any change then shows, however coarse the clock is.
    record.view = stamps.take(map(stand_in.in_view, directories))
    stand_in.save(record)


def _fill_directory(stand_in: StandIn, real: Path) -> None:
    base = stand_in.in_base(real)
    for name in ("HEAD", "logs/HEAD", "logs/refs/stash", *_COPIED):
        _copy(stand_in, real / name)
    for name in plain.names(real / "info"):
        _copy(stand_in, real / "info" / name)
    for name, data in state.read(real).items():
        plain.write(base / name, data)
    logs = [str(real / "logs/refs" / path) for path, _, _ in plain.walk(real / "logs/refs")]
    for log in sorted(logs, key=lambda path: plain.stamp(path)[2:])[-_MAX_REFLOGS:]:
        _copy(stand_in, Path(log))
    # One file is far cheaper than thousands. Build scripts read the current branch's own file.
    current, packed = plain.text(real / "HEAD").removeprefix(refs.SYMBOLIC), []
    for name, value in sorted(refs.read_files(real).items()):
        if real == stand_in.common and name != current and refs.is_id(value):
            if refs.is_value(value):
                packed.append(f"{value} {name}\n")
        else:
            plain.write(base / name, os.fsencode(f"{value}\n"))
    if real == stand_in.common:
        plain.write(base / "packed-refs", os.fsencode("".join(packed)))
        for name in ("refs/heads", "refs/tags"):
            (base / name).mkdir(parents=True, exist_ok=True)


def _show_own_stashes(stand_in: StandIn, checkout: Checkout) -> None:
    """Put a worktree's own list of stashes in place of the one that git shares."""
    directory, ref = refs.stash_list(checkout.own, checkout.common)
    if ref == refs.SHARED_STASH:
        return
    log, packed = stand_in.base / "logs/refs/stash", stand_in.base / "packed-refs"
    plain.write(log, plain.read(directory / "logs" / ref) or b"")
    kept = [line for line in plain.text(packed).split("\n") if not line.endswith(" refs/stash")]
    kept += [f"{newest} refs/stash" for newest in [*refs.stashes(stand_in.base)][-1:]]
    plain.write(packed, os.fsencode("".join(f"{line}\n" for line in kept if line)))


def _borrowed(directory: Path) -> Iterator[Path]:
    """Yield the hooks, and the git directory of each submodule."""
    if plain.is_folder(directory / "hooks"):
        yield directory / "hooks"
    for place, folders, files in os.walk(directory / "modules"):
        if "HEAD" in files and plain.is_folder(Path(place)):
            folders.clear()
            yield Path(place)


def _excludes(checkouts: Sequence[Checkout], hidden: list[str]) -> Iterator[str]:
    """Yield lines that make git ignore the hidden files, at which `git add -A` would fail."""
    for checkout in checkouts:
        for name in index.names_in(checkout, hidden):
            yield f"\n{pattern(name)}\n"


def _copy(stand_in: StandIn, real: Path) -> None:
    if (data := plain.read(real)) is not None:
        plain.write(stand_in.in_base(real), data)


def _append(path: Path, text: str) -> None:
    if text:
        plain.write(path, (plain.read(path) or b"") + os.fsencode(text))
