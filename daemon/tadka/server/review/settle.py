"""Keeps and reverts hunks, and takes either back."""

import asyncio
from collections.abc import Awaitable, Callable

from tadka.kernel.errors import Busy, NotFound, ReadOnly
from tadka.kernel.session import Env
from tadka.server.changes.checkpoints import Checkpoints
from tadka.server.review import wording
from tadka.server.review.choosing import choose
from tadka.server.review.shown import shown_files
from tadka.server.review.steps import Step, to_undo
from tadka.server.review.waiting import Chosen, Review
from tadka.server.review.writing import Writes
from tadka_protocol.events import Changed, FileChange, Reviewed, ReviewedFile
from tadka_protocol.methods import ReviewParams
from tadka_protocol.review import ReviewResult


async def keep(checkpoints: Checkpoints, env: Env, params: ReviewParams) -> ReviewResult:
    """Take hunks out of the review, and leave their files as they are."""

    async def work(review: Review) -> ReviewResult:
        chosen = await asyncio.to_thread(choose, review, params.paths, params.hunks)
        if not chosen:
            return _result(None, {})
        files, summary = _logged(chosen), _summary("Kept", chosen)
        meanwhile = checkpoints.log.state.history[len(review.history) :]
        changed = {c.path for each in meanwhile if isinstance(each, Changed) for c in each.changes}
        for file in files:
            file.is_done = None if file.path in changed else file.is_done
        checkpoints.log.record(Reviewed(action="keep", files=files, summary=summary))
        return _result(summary, {})

    return await _in_turn(checkpoints, env, work)


async def revert(checkpoints: Checkpoints, env: Env, params: ReviewParams) -> ReviewResult:
    """Take hunks out of their files. One whose lines someone has changed is left alone."""

    def plan(review: Review) -> Writes:
        writes = Writes(review)
        for file, hunks in choose(review, params.paths, params.hunks):
            writes.add(file, hunks)
        return writes

    async def work(review: Review) -> ReviewResult:
        writes = await asyncio.to_thread(plan, review)
        if chosen := writes.chosen:
            summary = _summary("Reverted", chosen)
            event = Reviewed(action="revert", files=_logged(chosen), summary=summary)
            await writes.carry_out(
                event, env, lambda done: wording.revert_notice(shown_files(done))
            )
        written = writes.chosen  # An editor may have refused some.
        return _result(_summary("Reverted", written) if written else None, writes.reasons)

    return await _in_turn(checkpoints, env, work)


async def undo(checkpoints: Checkpoints, env: Env) -> ReviewResult:
    """Take back the latest keep or revert, so that its hunks wait again.

    If a part of a revert is a conflict, the rest is done, and the next undo tries that part again.
    """

    async def work(review: Review) -> ReviewResult:
        if (found := to_undo(review.history)) is None:
            raise NotFound("There is no keep or revert to take back since the last prompt.")
        last, written = found
        writes = await asyncio.to_thread(_plan_undo, review, written)
        if writes.reasons and not writes.chosen:
            return _result(None, writes.reasons)
        what = f"a part of the {last.action}" if writes.reasons else f"the {last.action}"
        summary = wording.undone(what, _names(writes.chosen) or [each.path for each in last.files])
        event = Reviewed(action="undo", files=last.files, summary=summary)
        event.undoes = None if writes.reasons else last.seq
        if not writes.chosen:  # It was a keep, or the user has put it all back by hand.
            checkpoints.log.record(event)
            return _result(summary, {})
        await writes.carry_out(event, env, lambda done: wording.undo_notice(_names(done)))
        return _result(summary if writes.chosen else None, writes.reasons)

    return await _in_turn(checkpoints, env, work)


def _plan_undo(review: Review, written: list[FileChange]) -> Writes:
    """Plan to revert what a revert wrote, as if the session had made that change."""
    steps = {change.path: [Step("edit", seq=0, change=change)] for change in written}
    files = {name: review.follow(name, steps[name]) for name in steps}
    for change in written:
        if change.moved_from in files and files[change.moved_from].hunks:
            files[change.path].source = files.pop(change.moved_from)
    writes = Writes(review)
    for file in files.values():
        writes.add(file, file.hunks)
    return writes


async def _in_turn(
    checkpoints: Checkpoints, env: Env, work: Callable[[Review], Awaitable[ReviewResult]]
) -> ReviewResult:
    """Do one step of a review after those before it, and to its end even if the client leaves."""

    async def run() -> ReviewResult:
        async with checkpoints.reviewing:
            if checkpoints.log.sealed:
                raise ReadOnly(checkpoints.log.sealed)
            if checkpoints.changing_files:
                raise Busy("A rewind, commit or merge is going on. Try again in a moment.")
            checkpoints.changing_files = True
            try:
                return await work(await Review.of(checkpoints, env))
            finally:
                checkpoints.changing_files = False

    return await asyncio.shield(checkpoints.spawn(run()))


def _logged(chosen: list[Chosen]) -> list[ReviewedFile]:
    files = []
    for file, hunks in chosen:
        # The steps that displaced a line of the user's matter until that line is back, and kept.
        is_away = bool(file.tracked.displaced & file.tracked.users_rows)
        is_done = (len(hunks) == len(file.hunks) and not is_away) or None
        files.append(ReviewedFile(path=file.name, hunks=[h.id for h in hunks], is_done=is_done))
        if source := file.source:
            files.append(ReviewedFile(path=source.name, hunks=[source.hunks[0].id], is_done=True))
    return files


def _summary(verb: str, chosen: list[Chosen]) -> str:
    count = sum(len(each.hunks) for each in chosen)
    return wording.settled(verb, count, _names(chosen))


def _names(chosen: list[Chosen]) -> list[str]:
    return [each.file.name for each in chosen]


def _result(done: str | None, reasons: dict[str, str]) -> ReviewResult:
    summary = wording.outcome(done, reasons)
    return ReviewResult(conflicts=sorted(reasons), reasons=reasons, summary=summary)
