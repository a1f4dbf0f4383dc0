"""Reviewing in an editor that has no plugin: a hint marks each hunk, and code actions settle it.

Hints are diagnostics, which every editor draws, lists and jumps between. Helix has no code lenses.
"""

import asyncio
from collections.abc import Awaitable, Iterator

from lsprotocol import types

from tadka.kernel.errors import NotFound
from tadka.server.editor import actions
from tadka.server.editor.documents import Documents, path_of
from tadka.server.editor.hunks import FileReview, HunkFinder
from tadka.server.editor.window import Window
from tadka.server.review import listing, settle
from tadka.server.review.steps import to_undo
from tadka.server.rpc.connection import Connection
from tadka.server.sessions.hub import Hub
from tadka.server.sessions.live import LiveSession
from tadka.tools.results import counted
from tadka.workspace.buffers import Buffer
from tadka_protocol.methods import ReviewParams
from tadka_protocol.review import FileHunks, Hunk, ReviewResult
from tadka_protocol.text import harmless, one_line

PAUSE_SECONDS = 0.3
"""How long changes gather before the hints are worked out again."""
MAX_HINTS = 500


class PlainReview:
    def __init__(self, hub: Hub, client: Connection, documents: Documents, window: Window) -> None:
        self._hub, self._client, self._documents, self._window = hub, client, documents, window
        self._finder = HunkFinder(hub, client, documents.own_sessions)
        self._known: dict[str, asyncio.Task[FileReview]] = {}
        """Each document's review, until the document or a session changes."""
        self._hinted: set[str] = set()
        self._outdated: set[str] = set()
        self._refreshing: asyncio.Task[None] | None = None

    def refresh(self, uri: str | None = None) -> None:
        """Note that a document, or any of them, has changed, and bring its hints up to date."""
        endpoint = self._client.endpoint
        for each in [uri] if uri else self._documents.by_uri:
            self._known.pop(each, None)
            if endpoint.is_plain and endpoint.options.get("hints") is not False:
                self._outdated.add(each)
        if self._outdated and (self._refreshing is None or self._refreshing.done()):
            self._refreshing = asyncio.create_task(self._send_hints())

    async def close(self) -> None:
        tasks = [*self._known.values(), *filter(None, [self._refreshing])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def actions(
        self, buffer: Buffer, params: types.CodeActionParams
    ) -> list[types.CodeAction]:
        """List the actions for the hunks in a range, for the whole file, and for the last step."""
        review = await self._review_of(buffer)
        # Nothing is offered for changes that the buffer doesn't show.
        every = review.file.hunks if review.file and not await _is_behind_disk(buffer) else []
        first, last = actions.line_numbers(params.range)
        here = [hunk for hunk in every if _touches(hunk, first, last, len(buffer.lines))]
        if not here and actions.is_automatic(params):
            return []
        found: list[types.CodeAction] = []
        if here:
            what = "this change" if len(here) == 1 else f"these {len(here)} changes"
            found += _offers(what, here, review.session_id, buffer)
        if len(here) < len(every):
            what = f"the file's {counted(len(every), 'change')}"
            found += _offers(what, every, review.session_id, buffer)
        if step := review.last_step:
            title = f"take back “{one_line(step.summary.rstrip('.'), 80)}”"
            arguments = step.session_id, buffer.uri, step.seq
            found.append(actions.action(title, "", actions.UNDO_REVIEW, *arguments))
        return found

    async def keep(self, session_id: str, ids: list[str]) -> None:
        params = ReviewParams(session_id=session_id, hunks=ids)
        async with self._hub.use(session_id) as live:
            self._tell(await settle.keep(live.checkpoints, self._client.env, params))

    async def revert(self, session_id: str, uri: str, ids: list[str]) -> None:
        params = ReviewParams(session_id=session_id, hunks=ids)
        async with self._hub.use(session_id) as live:
            file, hunks = await self._find(live, uri, ids)
            is_text = file.status == "modified" and not any(hunk.note for hunk in hunks)
            await self._write(
                uri, is_text, settle.revert(live.checkpoints, self._client.env, params)
            )

    async def undo(self, session_id: str, uri: str, seq: int) -> None:
        async with self._hub.use(session_id) as live:
            step, written = to_undo(live.state.history) or (None, [])
            if step is None or step.seq != seq:
                raise NotFound("That is no longer the last keep or revert, so nothing was done.")
            is_text = all(c.before and c.after and c.before.mode == c.after.mode for c in written)
            await self._write(uri, is_text, settle.undo(live.checkpoints, self._client.env))

    async def show(self, session_id: str, uri: str, ids: list[str]) -> None:
        async with self._hub.use(session_id) as live:
            file, hunks = await self._find(live, uri, ids)
        parts = [part.rstrip("\n") for hunk in hunks for part in (hunk.note, hunk.diff) if part]
        await self._window.show(
            "\n".join([f"--- {file.path}", f"+++ {file.path}", *parts]), ".diff"
        )

    async def _find(
        self, live: LiveSession, uri: str, ids: list[str]
    ) -> tuple[FileHunks, list[Hunk]]:
        waiting = await listing.changes(live.checkpoints, self._client.env, [str(path_of(uri))])
        for file in waiting.files:
            if hunks := [hunk for hunk in file.hunks if hunk.hunk_id in ids]:
                return file, hunks
        raise NotFound("That change has been kept, reverted or changed again meanwhile.")

    async def _write(self, uri: str, is_text: bool, step: Awaitable[ReviewResult]) -> None:
        """Take a step that may write. Text goes to the buffer, since LSP can't ask for a reload."""
        buffer = self._documents.by_uri.get(uri)
        if buffer is None or not is_text or await _is_behind_disk(buffer):
            return self._tell(await step)
        version = buffer.version
        with buffer.standing_in():
            result = await step
        is_unsaved = buffer.version != version and not await buffer.matches_disk()
        return self._tell(result, " The file is not saved yet." if is_unsaved else "")

    def _tell(self, result: ReviewResult, more: str = "") -> None:
        kind = types.MessageType.Warning if result.conflicts else types.MessageType.Info
        self._window.show_message(" ".join(result.summary.splitlines()) + more, kind)

    async def _review_of(self, buffer: Buffer) -> FileReview:
        if buffer.uri not in self._known:
            self._known[buffer.uri] = asyncio.create_task(self._finder.in_file(buffer.path))
        return await asyncio.shield(self._known[buffer.uri])

    async def _send_hints(self) -> None:
        while self._outdated:
            await asyncio.sleep(PAUSE_SECONDS)
            uris, self._outdated = self._outdated, set()
            for uri in uris:
                hints = []
                if buffer := self._documents.by_uri.get(uri):
                    if file := (await self._review_of(buffer)).file:
                        hints = _hints(file, len(buffer.lines), await _is_behind_disk(buffer))
                    if uri in self._outdated:  # Its lines may have moved meanwhile.
                        continue
                if hints or uri in self._hinted:
                    params = types.PublishDiagnosticsParams(uri, hints)
                    self._client.endpoint.text_document_publish_diagnostics(params)
                if hints:
                    self._hinted.add(uri)
                else:
                    self._hinted.discard(uri)


async def _is_behind_disk(buffer: Buffer) -> bool:
    """Whether a saved buffer's file has changed on disk, and the editor has not reloaded it."""
    return not await buffer.is_unsaved() and not await buffer.matches_disk()


def _lines_of(hunk: Hunk, line_count: int) -> tuple[int, int]:
    """Return a hunk's first and last line. One that only removes is on the line below, if any."""
    first = max(1, min(hunk.start, line_count))
    return first, first + max(hunk.lines - 1, 0)


def _touches(hunk: Hunk, first: int, last: int, line_count: int) -> bool:
    start, end = _lines_of(hunk, line_count)
    return start <= last and first <= end


def _offers(
    what: str, hunks: list[Hunk], session_id: str, buffer: Buffer
) -> Iterator[types.CodeAction]:
    ids = [hunk.hunk_id for hunk in hunks]
    yield actions.action(f"keep {what}", "", actions.KEEP, session_id, ids)
    if not all(hunk.conflict for hunk in hunks):
        yield actions.action(f"revert {what}", "", actions.REVERT, session_id, buffer.uri, ids)
    yield actions.action(f"show {what}", "", actions.SHOW_HUNKS, session_id, buffer.uri, ids)


def _hints(file: FileHunks, line_count: int, is_behind_disk: bool) -> list[types.Diagnostic]:
    if is_behind_disk:
        count = counted(len(file.hunks), "change")
        return [_hint(1, f"The agent changed this file on disk. Reload it to review {count}.")]
    return [
        _hint(_lines_of(hunk, line_count)[0], _describe(hunk, file.status))
        for hunk in file.hunks[:MAX_HINTS]
    ]


def _describe(hunk: Hunk, status: str) -> str:
    """Say how large a hunk is and what it replaced, which the buffer can't show."""
    text = f"To review: {'a new file, ' if status == 'new' else ''}+{hunk.added} -{hunk.removed}."
    removed = (line[1:].strip() for line in hunk.diff.split("\n") if line.startswith("-"))
    if hunk.note:
        text += f" {hunk.note}"
    if hunk.conflict:
        return f"{text} It can't be reverted: {hunk.conflict}."
    if was := next(filter(None, removed), None):
        text += f" Was: {one_line(was, 80)}{' …' if hunk.removed > 1 else ''}"
    return text


def _hint(line: int, text: str) -> types.Diagnostic:
    """Mark the start of a line. Underlining a whole hunk would hide the editor's real errors."""
    start = types.Position(line - 1, 0)
    severity = types.DiagnosticSeverity.Hint
    return types.Diagnostic(
        types.Range(start, start), harmless(text), severity, source=actions.SOURCE
    )
