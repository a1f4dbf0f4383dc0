"""The user's comments on lines, which wait in the log until they are sent as one prompt."""

import asyncio
import secrets
from collections.abc import Iterable, Sequence
from functools import cache

from tadka.kernel.errors import NotFound, UsageError
from tadka.kernel.session import Env
from tadka.server.changes.checkpoints import Checkpoints
from tadka.server.review import rows
from tadka.server.review.choosing import choose
from tadka.server.review.shown import shown_hunk
from tadka.server.review.waiting import Review
from tadka_protocol.events import Comment, Commented, Event
from tadka_protocol.methods import CommentParams
from tadka_protocol.text import printable

MAX_COMMENTS = 200
_MAX_QUOTE = 2_000


def unsent(history: Sequence[Event]) -> list[Comment]:
    """Return the comments that wait, oldest first, with the lines that they had when made."""
    comments: dict[str, Comment] = {}
    for event in history:
        if isinstance(event, Commented):
            if event.comment:
                comments[event.comment.comment_id] = event.comment
            for comment_id in event.removed or ():
                comments.pop(comment_id, None)
    return [*comments.values()]


async def comment(checkpoints: Checkpoints, env: Env, params: CommentParams) -> str:
    """Add, reword or delete a comment, and return its id."""
    log, text = checkpoints.log, params.text.strip()
    waiting = {each.comment_id: each for each in unsent(log.state.history)}
    if params.comment_id is not None:
        if (earlier := waiting.get(params.comment_id)) is None:
            raise NotFound(
                f"No comment has the id {params.comment_id[:64]!r}: it was sent or deleted. "
                "Make a new one."
            )
        reworded = Commented(comment=earlier.model_copy(update={"text": text}))
        log.record(reworded if text else Commented(removed=[earlier.comment_id]))
        return earlier.comment_id
    if not text:
        raise UsageError("The comment is empty. Give it text.")
    if len(waiting) >= MAX_COMMENTS:
        raise UsageError(f"{MAX_COMMENTS} comments wait already. Send them first.")
    make = _on_lines if params.hunk_id is None else _on_hunk
    new = await asyncio.to_thread(make, await Review.of(checkpoints, env), params)
    log.record(Commented(comment=new))
    return new.comment_id


def placed(review: Review, comments: Iterable[Comment]) -> list[Comment]:
    """Return the comments by file and line, each moved to where its hunk or its lines are now."""

    @cache
    def lines_of(name: str) -> list[str]:
        return _lines(review, name)

    @cache
    def hunk_starts(name: str) -> dict[str, int]:
        file = review.file(name)
        return {hunk.id: shown_hunk(file, hunk, 0).start for hunk in file.hunks}

    found = []
    for each in comments:
        lines = lines_of(each.path)
        if each.hunk_id:
            start = hunk_starts(each.path).get(each.hunk_id, each.start_line)
        else:
            start = _nearest(lines, each.quote.split("\n"), each.start_line)
        last = max(len(lines), 1)
        place = {
            "start_line": min(start, last),
            "end_line": min(start + each.end_line - each.start_line, last),
            "uri": review.checkpoints.path_of(each.path).as_uri(),
        }
        found.append(each.model_copy(update=place))
    return sorted(found, key=lambda each: (each.path, each.start_line))


def as_prompt(comments: Sequence[Comment]) -> str:
    parts = ["I have reviewed your changes. Address each of these comments."]
    for number, each in enumerate(comments, 1):
        quote = "\n".join(f"> {line}" for line in each.quote.split("\n"))
        parts.append(f"{number}. {place_of(each)}\n{quote}\n\n{each.text}")
    return "\n\n".join(parts)


def place_of(comment: Comment) -> str:
    end = f"-{comment.end_line}" if comment.end_line > comment.start_line else ""
    return f"{printable(comment.path)}:{comment.start_line}{end}"


def _on_hunk(review: Review, params: CommentParams) -> Comment:
    [(file, [hunk])] = choose(review, None, [params.hunk_id or ""])
    shown = shown_hunk(file, hunk, _MAX_QUOTE)
    return Comment(
        comment_id=secrets.token_hex(4),
        path=file.name,
        start_line=shown.start,
        end_line=shown.start + max(shown.lines - 1, 0),
        text=params.text.strip(),
        quote=shown.diff.rstrip("\n") or shown.note or "",
        hunk_id=hunk.id,
    )


def _on_lines(review: Review, params: CommentParams) -> Comment:
    if params.path is None or params.start_line is None:
        raise UsageError("A comment needs its place: `path` and `startLine`, or `hunkId`.")
    lines = _lines(review, name := review.name_of(params.path))
    start, end = sorted([params.start_line, params.end_line or params.start_line])
    if not lines:
        raise UsageError(
            f"{printable(name[:200])} has no lines that can be shown. Check the path, or comment "
            "on the file's hunk."
        )
    if start > len(lines):
        raise UsageError(f"{printable(name)} ends at line {len(lines)}. Choose an earlier line.")
    quote = "\n".join(lines[start - 1 : end])
    if len(quote) > _MAX_QUOTE:
        quote = quote[:_MAX_QUOTE].rsplit("\n", 1)[0]
    return Comment(
        comment_id=secrets.token_hex(4),
        path=name,
        start_line=start,
        end_line=min(end, len(lines)),
        text=params.text.strip(),
        quote=quote,
    )


def _lines(review: Review, name: str) -> list[str]:
    text = rows.text_of(review.follow(name, []).tracked.rows)
    return text.removesuffix("\n").split("\n") if text else []


def _nearest(lines: list[str], quoted: list[str], start: int) -> int:
    """Return the line nearest to `start` at which the quoted lines stand, or else `start`."""
    firsts = (n for n, line in enumerate(lines) if line == quoted[0])
    found = (n + 1 for n in firsts if lines[n : n + len(quoted)] == quoted)
    return min(found, key=lambda line: abs(line - start), default=start)
