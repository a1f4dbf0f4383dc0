"""The hunks that wait for review, and the user's place among them as they come and go."""

from collections import Counter
from typing import NamedTuple

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.output import plural


class Stop(NamedTuple):
    """A place where the walk stops: one hunk, with its file."""

    file: Json
    hunk: Json

    @property
    def id(self) -> str:
        return str(self.hunk["hunkId"])

    @property
    def path(self) -> str:
        return str(self.file["path"])


class Hunks:
    def __init__(self, paths: list[str] | None) -> None:
        """`paths` are the only files to walk through, or None for all that the session changes."""
        self.stops: list[Stop] = []
        self.index = 0
        self.changes: Json = {"files": [], "comments": [], "summary": "", "canUndo": False}
        """The daemon's latest `session/changes`."""
        self._paths = None if paths is None else set(paths)
        self._seen: dict[str, list[str]] = {}
        """Each file's hunks with those that have gone, so that "hunk 2/3" follows "hunk 1/3"."""
        self._decided: list[dict[str, str]] = []
        """The steps that were taken here: for each of their hunks, "kept" or "reverted"."""
        self.unconfirmed: set[str] = set()
        """The hunks that are left out although the daemon has yet to keep or revert them."""

    @property
    def current(self) -> Stop | None:
        return self.stops[self.index] if self.stops else None

    def update(self, changes: Json) -> None:
        """Take in the daemon's list. Stay at the same hunk, or else go to the one in its place."""
        self.changes = changes
        files = [f for f in changes["files"] if self._paths is None or f["path"] in self._paths]
        for file in files:
            self._number(file["path"], [hunk["hunkId"] for hunk in file["hunks"]])
        stops = (Stop(file, hunk) for file in files for hunk in file["hunks"])
        self._replace([stop for stop in stops if stop.id not in self.unconfirmed])
        self.forget({stop.id for stop in self.stops})

    def decide(self, stops: list[Stop], how: str) -> None:
        """Count hunks as "kept" or "reverted" and take them out, until a list has them again."""
        ids = {stop.id for stop in stops if how == "kept" or "conflict" not in stop.hunk}
        if ids:
            self._decided.append(dict.fromkeys(ids, how))
            self.unconfirmed |= ids
            self._replace([stop for stop in self.stops if stop.id not in ids])

    def last_decided(self) -> set[str]:
        return set(self._decided[-1]) if self._decided else set()

    def forget(self, ids: set[str]) -> None:
        """Stop counting these hunks as kept or reverted."""
        steps = ({k: how for k, how in step.items() if k not in ids} for step in self._decided)
        self._decided = [step for step in steps if step]

    def move(self, step: int) -> bool:
        """Go to the next hunk or the previous one. Return whether there is one."""
        if exists := 0 <= self.index + step < len(self.stops):
            self.index += step
        return exists

    def move_by_file(self, step: int) -> bool:
        """Go to the first hunk of the next file or the previous one, if there is one."""
        paths = [*dict.fromkeys(stop.path for stop in self.stops)]
        at = paths.index(self.current.path) + step if self.current else -1
        if exists := 0 <= at < len(paths):
            self.go_to_file(paths[at])
        return exists

    def go_to_file(self, path: str) -> None:
        self.index = next((n for n, s in enumerate(self.stops) if s.path == path), self.index)

    def go_to_first_not_in(self, ids: set[str]) -> None:
        self.index = next((n for n, s in enumerate(self.stops) if s.id not in ids), self.index)

    def rest_of_file(self) -> list[Stop]:
        """Return the current hunk and the later ones of its file."""
        rest = self.stops[self.index :]
        return [stop for stop in rest if stop.path == rest[0].path]

    def position(self, stop: Stop) -> str:
        paths, ids = sorted(self._seen), self._seen[stop.path]
        file = f"file {paths.index(stop.path) + 1:,}/{len(paths):,}"
        return f"{file}, hunk {ids.index(stop.id) + 1:,}/{len(ids):,}"

    def tally(self) -> str:
        """Say what was kept and reverted here, and what is left."""
        counts = sorted(Counter(how for step in self._decided for how in step.values()).items())
        done = " and ".join(f"{how} {plural(count, 'hunk')}" for how, count in counts)
        left = f"{plural(len(self.stops), 'hunk')} left" if self.stops else "Nothing is left"
        return f"{done.capitalize() or 'Nothing was kept or reverted'}. {left} to review."

    def _number(self, path: str, ids: list[str]) -> None:
        """Number a file's hunks. One with a new id counts in place of one that has gone."""
        seen, waiting = self._seen.get(path, []), set(ids)
        if new := len(waiting.difference(seen)):
            self._seen[path] = [each for each in seen if each not in waiting][:-new] + ids

    def _replace(self, stops: list[Stop]) -> None:
        """Put `stops` in place of the present ones. After the last comes the first that is left."""
        was, passed = self.current, {stop.id for stop in self.stops[: self.index]}
        self.stops, self.index = stops, 0
        if was:
            same = [n for n, stop in enumerate(stops) if stop.id == was.id]
            later = (n for n, s in enumerate(stops) if s.path >= was.path and s.id not in passed)
            self.index = same[0] if same else next(later, 0)
