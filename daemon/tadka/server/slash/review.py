"""`/changes`, `/keep`, `/revert`, `/unreview`, `/comment` and `/comments`: a review in words."""

import asyncio
import hashlib
import re

from tadka.kernel.errors import UsageError
from tadka.server.changes.diff import file_table
from tadka.server.review import comments, listing, settle
from tadka.server.review.choosing import changed_files
from tadka.server.review.sending import send_comments
from tadka.server.review.tracking import ID_LENGTH
from tadka.server.review.waiting import Review
from tadka.server.slash.call import Call, command
from tadka.tools.results import counted
from tadka_protocol import methods as m
from tadka_protocol.events import Commented
from tadka_protocol.review import FileHunks, ReviewResult
from tadka_protocol.text import harmless, one_line, printable

_HUNK_ID = re.compile(f"[0-9a-f]{{{ID_LENGTH}}}")
_PLACE = re.compile(r'@?(?:"([^"]+)"|(.+?)):(\d{1,9})(?:-(\d{1,9}))?\s+(\S.*)', re.DOTALL)
_MAX_HUNKS = 200
_ALL = "--all"


@command("/changes [PATHS]", gives_way=True)
async def _changes(call: Call) -> m.CommandResult:
    """Review what the session changed, hunk by hunk."""
    found = await listing.changes(call.live.checkpoints, call.env, await _typed_paths(call))
    if not found.files:
        return m.CommandResult(text=found.summary)
    if call.arguments:
        lines = _hunk_lines(found.files)
        advice = "/keep and /revert take these ids, or paths."
    else:
        lines = file_table(found.files)
        advice = "/changes PATH shows a file's hunks. /keep and /revert take paths."
    text = "\n".join([found.summary, *lines, advice])
    return m.CommandResult(text=text, is_table=True, review=[file.path for file in found.files])


@command("/keep [PATHS|IDS]", gives_way=True)
async def _keep(call: Call) -> m.CommandResult:
    """Accept changes, so that they leave the review: all, or those named."""
    return _told(await settle.keep(call.live.checkpoints, call.env, await _chosen(call)))


@command("/revert [PATHS|IDS]", gives_way=True)
async def _revert(call: Call) -> m.CommandResult:
    """Take changes out of their files: all that wait for review, or those named."""
    checkpoints = call.live.checkpoints
    flag, _, agreed = call.arguments.partition(":")
    if call.arguments and not (flag == _ALL and agreed):
        return _told(await settle.revert(checkpoints, call.env, await _chosen(call)))
    found = await listing.changes(checkpoints, call.env)
    if not found.files:
        return m.CommandResult(text=found.summary)
    ids = [hunk.hunk_id for file in found.files for hunk in file.hunks]
    plan = hashlib.sha256(" ".join(ids).encode()).hexdigest()[:8]
    if agreed == plan:
        params = m.ReviewParams(session_id=call.params.session_id, hunks=ids)
        return _told(await settle.revert(checkpoints, call.env, params))
    if agreed:
        raise UsageError("More has changed since that list was shown. Send /revert again.")
    lines = ["This would revert, but for conflicts:", *file_table(found.files)]
    if any(file.inferred for file in found.files):
        lines.append("Some of it changed while a command ran, so it may be your own work.")
    text = "\n".join([*lines, "Nothing is done yet."])
    return m.CommandResult(text=text, is_table=True, confirm=f"/revert {_ALL}:{plan}")


@command("/unreview", gives_way=True)
async def unreview(call: Call) -> m.CommandResult:
    """Take back the latest keep or revert."""
    return _told(await settle.undo(call.live.checkpoints, call.env))


@command("/comment PATH:LINE[-LINE] TEXT", gives_way=True)
async def _comment(call: Call) -> m.CommandResult:
    """Comment on lines. /comments send gives the model all comments at once."""
    if not (typed := _PLACE.fullmatch(call.arguments[:25_000])):
        raise UsageError("/comment takes a place and a text, as in /comment app.py:12 Name this.")
    if len(typed[5]) > m.MAX_COMMENT:
        raise UsageError(
            f"A comment has at most {m.MAX_COMMENT:,} characters. Send it as a prompt."
        )
    params = m.CommentParams(
        session_id=call.params.session_id,
        path=typed[1] or typed[2],
        start_line=max(int(typed[3]), 1),
        end_line=max(int(typed[4] or typed[3]), 1),
        text=typed[5],
    )
    await comments.comment(call.live.checkpoints, call.env, params)
    count = counted(len(comments.unsent(call.live.state.history)), "comment")
    return m.CommandResult(text=f"Noted. /comments send gives the model {count}.")


@command("/comments [send|clear]", gives_way=True)
async def _comments(call: Call) -> m.CommandResult:
    """List the review's comments, send them as one prompt, or delete them."""
    if call.arguments == "send":
        return m.CommandResult(run_id=await send_comments(call.live, call.env, call.prompt_of("")))
    if call.arguments not in ("", "clear"):
        raise UsageError("/comments takes `send`, `clear` or nothing. /comment adds one.")
    review = await Review.of(call.live.checkpoints, call.env)
    waiting = await asyncio.to_thread(comments.placed, review, comments.unsent(review.history))
    lines = [f"{comments.place_of(each)}  {one_line(each.text, 200)}" for each in waiting]
    if not waiting:
        return m.CommandResult(text="No comments wait. /comment adds one.")
    if call.arguments == "clear":
        call.live.log.record(Commented(removed=[each.comment_id for each in waiting]))
        return m.CommandResult(text="\n".join(["Deleted:", *lines]))
    return m.CommandResult(text="\n".join([*lines, "/comments send gives them to the model."]))


async def _typed_paths(call: Call) -> list[str] | None:
    if not call.arguments:
        return None
    review = await Review.of(call.live.checkpoints, call.env)
    return sorted(await asyncio.to_thread(lambda: changed_files(review).typed(call.arguments)))


async def _chosen(call: Call) -> m.ReviewParams:
    params, words = m.ReviewParams(session_id=call.params.session_id), call.arguments.split()
    if words and all(map(_HUNK_ID.fullmatch, words)):
        params.hunks = words
    elif words != [_ALL]:
        params.paths = await _typed_paths(call)
    return params


def _told(result: ReviewResult) -> m.CommandResult:
    return m.CommandResult(text=result.summary)


def _hunk_lines(files: list[FileHunks]) -> list[str]:
    pairs = [(file, hunk) for file in files for hunk in file.hunks]
    lines = []
    for file, hunk in pairs[:_MAX_HUNKS]:
        lines += ["", f"{hunk.hunk_id}  {printable(file.path)}:{hunk.start}"]
        lines += [f"It can't be reverted: {hunk.conflict}."] if hunk.conflict else []
        lines += filter(None, [hunk.note, harmless(hunk.diff).rstrip("\n")])
    more = [f"and {len(pairs) - _MAX_HUNKS:,} more"] if pairs[_MAX_HUNKS:] else []
    return [*lines, "", *more]
