"""Finds the hunks that a client means by paths and ids."""

from collections.abc import Sequence

from tadka.kernel.errors import NotFound, UsageError
from tadka.server.changes.changed_files import ChangedFiles
from tadka.server.review.tracking import ID_PREFIX, id_prefix
from tadka.server.review.waiting import Chosen, Review
from tadka_protocol.text import name_some

_NOTHING_IN = "No changes wait for review in {}, so nothing was done."


def changed_files(review: Review) -> ChangedFiles:
    """Return the files that may have hunks, to look up typed paths, folders and patterns in."""
    paths = {name: review.checkpoints.path_of(name) for name in review.steps.by_path}
    return ChangedFiles(paths, review.checkpoints.cwd, review.home, _NOTHING_IN)


def choose(review: Review, paths: Sequence[str] | None, ids: Sequence[str] | None) -> list[Chosen]:
    """Return the hunks with these ids and those in these files. With neither, return them all."""
    if paths is None and ids is None:
        return [Chosen(file, file.hunks) for file in review.files()]
    names = changed_files(review).named(paths) if paths else set()
    wanted = {*(ids or ())}
    prefixes = {each[:ID_PREFIX] for each in wanted}
    chosen = []
    for file in review.files(lambda name: name in names or id_prefix(name) in prefixes):
        is_named = file.name in names or bool(file.source and file.source.name in names)
        if hunks := [hunk for hunk in file.hunks if is_named or hunk.id in wanted]:
            chosen.append(Chosen(file, hunks))
    if unknown := wanted - {hunk.id for _, hunks in chosen for hunk in hunks}:
        raise NotFound(
            f"No waiting hunk has the id {min(unknown)[:64]!r}, so nothing was done. It may have "
            "been kept, reverted or changed again meanwhile. List the changes again."
        )
    if paths and not chosen:
        raise UsageError(_NOTHING_IN.format(name_some(path[:200] for path in paths)))
    return chosen
