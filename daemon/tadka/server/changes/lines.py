"""Counts the lines that a session has added and removed, net over all of its runs."""

import io
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from tadka.kernel.errors import NotFound
from tadka.kernel.state.artifact import Artifact
from tadka.server.changes.names import path_of
from tadka.server.changes.rewind_plan import Trail, trails
from tadka.tools.diff import changed_spans
from tadka.tools.text import why_not_text
from tadka.workspace.checkpoints.versions import take
from tadka.workspace.git.working import WorkingGit
from tadka_protocol import events as e

MAX_FILES, MAX_BYTES = 2_000, 10_000_000
"""The most that one count compares. Past that, the lines are unknown."""
_MAX_REMEMBERED = 20_000
_MERGED_IN = re.compile(rb"^>{7,} ([0-9a-f]{40,64})\b", re.MULTILINE)
"""The marker that ends a conflict of `/merge settle`. It names the base's commit."""

Lines = tuple[int, int]
"""How many lines were added, and how many removed."""
_compared: dict[tuple[str, str], Lines] = {}
"""The lines between two versions of a file, by their digests."""


def count_lines(before: bytes, after: bytes) -> Lines:
    """Return how many lines were added, and how many removed."""
    old, new = ([line.decode("latin-1") for line in io.BytesIO(side)] for side in (before, after))
    spans = changed_spans(old, new)
    return sum(end - start for _, _, start, end in spans), sum(j - i for i, j, _, _ in spans)


def session_lines(
    events: Sequence[e.Event], cwd: Path, artifact: Callable[[str], Artifact]
) -> Lines | None:
    """Count the lines of the changes in these events, unless they are too many. This blocks.

    A file that only one run changed was counted when that run ended. Any other is compared. If
    that can't be done, as when someone else has changed it too, its runs' counts are added up.
    """
    by_runs, changed_once = _counts_of_runs(events)
    comparer = _Comparer(cwd, artifact)
    counts: list[Lines] = []
    for path, trail in trails(events, 0).items():
        if trail.first.before == trail.expected[0]:
            continue
        is_counted = path in changed_once and path in by_runs
        compared = None
        if not is_counted:
            compared = comparer.since_conflict(trail) if trail.problem else comparer.lines(trail)
        if comparer.files > MAX_FILES or comparer.size > MAX_BYTES:
            return None
        counts += [compared] if compared else by_runs.get(path, [])
    return sum(added for added, _ in counts), sum(removed for _, removed in counts)


def needs_files(runs: Iterable[e.RunResult]) -> bool:
    """Return whether a count must read files, as the runs' own counts overlap or have gaps."""
    changes = [run.changes for run in runs if run.changes]
    counted = {file.path for each in changes for file in each.files if file.added is not None}
    return len(counted) < sum(each.count for each in changes)


def _counts_of_runs(events: Sequence[e.Event]) -> tuple[dict[str, list[Lines]], set[str]]:
    """Return the lines that runs reported by path, and the paths that only one run has changed."""
    by_runs: defaultdict[str, list[Lines]] = defaultdict(list)
    periods: Counter[str] = Counter()
    in_period: set[str] = set()
    for event in events:
        if isinstance(event, e.Changed | e.Rewound):
            paths = {change.path for change in event.changes}
            periods.update(paths - in_period)
            in_period |= paths
        elif isinstance(event, e.RunStarted | e.RunFinished):
            in_period = set()
        if isinstance(event, e.RunFinished) and event.changes:
            for file in event.changes.files:
                if file.added is not None:
                    by_runs[file.path].append((file.added, file.removed or 0))
    return by_runs, {path for path, count in periods.items() if count == 1}


class _Comparer:
    """Compares files as the session found and left them, and notes how much it has read."""

    def __init__(self, cwd: Path, artifact: Callable[[str], Artifact]) -> None:
        self.files = self.size = 0
        self._cwd, self._artifact = cwd, artifact

    def lines(self, trail: Trail) -> Lines | None:
        """Return a file's lines, or None if one of its two versions is not to be had."""
        old, new = (each.digest if each else "" for each in (trail.first.before, trail.expected[0]))
        self.files += 1
        if known := _compared.get((old, new)):
            return known
        before, after = self._stored(old), self._as_left(trail)
        if before is None or after is None:
            return None
        if len(_compared) >= _MAX_REMEMBERED:
            _compared.clear()
        if why_not_text(before) or why_not_text(after):
            return _compared.setdefault((old, new), (0, 0))
        self.size += len(before) + len(after)
        if self.size > MAX_BYTES:
            return None
        return _compared.setdefault((old, new), count_lines(before, after))

    def since_conflict(self, trail: Trail) -> Lines | None:
        """Compare a file with the base's, if its last change from outside was a conflict."""
        gaps = [b.before for a, b in pairwise(trail.changes) if b.before != a.after]
        marked = (gaps and gaps[-1] and self._stored(gaps[-1].digest)) or b""
        self.size += len(marked)
        if not (base := _MERGED_IN.search(marked)) or (after := self._as_left(trail)) is None:
            return None
        path = path_of(trail.first.path, self._cwd)
        try:
            blob = f"{base[1].decode()}:./{os.path.relpath(path, self._cwd)}"
            before = WorkingGit(self._cwd, os.environ).run("cat-file", "blob", blob).stdout
        except OSError:  # The worktree is gone, or the base has the file under another name.
            return None
        self.size += len(before) + len(after)
        if self.size > MAX_BYTES:
            return None
        return count_lines(before.replace(b"\r\n", b"\n"), after.replace(b"\r\n", b"\n"))

    def _as_left(self, trail: Trail) -> bytes | None:
        digest = trail.expected[0].digest if trail.expected[0] else ""
        now = take(path_of(trail.first.path, self._cwd)) if digest else None
        return now.data if now and now.digest == digest else self._stored(digest)

    def _stored(self, digest: str) -> bytes | None:
        try:
            return self._artifact(digest).data if digest else b""
        except NotFound:
            return None
