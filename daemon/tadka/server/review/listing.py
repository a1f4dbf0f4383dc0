"""Answers what clients ask of a review: what waits, and the two sides of one file."""

import asyncio
from collections.abc import Sequence

from tadka.kernel.errors import UsageError
from tadka.kernel.session import Env
from tadka.server.changes.checkpoints import Checkpoints
from tadka.server.review import comments, rows, wording
from tadka.server.review.shown import shown_files
from tadka.server.review.steps import to_undo
from tadka.server.review.waiting import Review
from tadka_protocol import review as wire
from tadka_protocol.text import printable


async def changes(
    checkpoints: Checkpoints, env: Env, paths: Sequence[str] | None = None
) -> wire.Changes:
    """List what waits for review, in all files or only in those with these paths."""
    review = await Review.of(checkpoints, env)

    def work() -> wire.Changes:
        names = None if paths is None else {review.name_of(path) for path in paths}
        waiting = review.files(lambda name: names is None or name in names)
        files = shown_files((file, file.hunks) for file in waiting)
        unsent = (c for c in comments.unsent(review.history) if names is None or c.path in names)
        return wire.Changes(
            files=files,
            comments=comments.placed(review, unsent),
            summary=wording.waiting(files),
            can_undo=to_undo(review.history) is not None,
        )

    return await asyncio.to_thread(work)


async def compare(checkpoints: Checkpoints, env: Env, path: str) -> wire.Comparison:
    """Return a file's text without its waiting hunks, and with them."""
    review = await Review.of(checkpoints, env)

    def work() -> wire.Comparison:
        name = review.name_of(path)
        file = review.file(name)
        origin = file.source or file
        before, after = origin.tracked.without(origin.hunks), file.tracked.rows
        if rows.is_binary(before, after):
            raise UsageError(
                f"{printable(name[:200])} can't be shown as text. Keep or revert it whole."
            )
        return wire.Comparison(
            before=rows.text_of(before) if before else None,
            after=rows.text_of(after) if after else None,
        )

    return await asyncio.to_thread(work)
