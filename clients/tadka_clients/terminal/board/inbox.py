"""Answering the open questions one after another. Only the user's own key brings up the next."""

from functools import partial

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.errors import ClientError
from tadka_clients.terminal.board.app import Board
from tadka_clients.terminal.board.sheet import Sheet
from tadka_protocol.inbox import EMPTY


def open_first(board: Board, row: Json | None = None) -> None:
    """Open the oldest question of this row's session, or else the oldest of all."""
    sheet = board.open_sheet("Inbox", {})
    board.spawn(_show_next(board, sheet, row["sessionId"] if row else ""), sheet)


def skip(board: Board) -> None:
    """Go on to the question after the one on screen, which stays open."""
    shown, questions = shown_question(board) or {}, board.overview.questions
    ids = [each["id"] for each in questions]
    if shown.get("id") not in ids:
        open_first(board)
    elif len(ids) > 1:
        _show(board, questions[(ids.index(shown["id"]) + 1) % len(ids)])


def shown_question(board: Board) -> Json | None:
    """Return the inbox's question that is on screen. A confirmation is not one."""
    asked = board.answering.asked
    return asked.event if asked and "id" in asked.event else None


def is_closed(board: Board) -> bool:
    """Return whether the question on screen has been answered elsewhere, or withdrawn."""
    shown = shown_question(board)
    return shown is not None and all(shown["id"] != each["id"] for each in board.overview.questions)


async def _show_next(board: Board, sheet: Sheet, session_id: str) -> None:
    await board.overview.fetch_questions()
    if sheet is not board.sheet:
        return
    if questions := board.overview.questions:
        _show(board, min(questions, key=lambda each: each["sessionId"] != session_id))
    else:
        board.close_sheet()
        board.tell(EMPTY)


def _show(board: Board, question: Json) -> None:
    sheet = board.open_sheet("Inbox", question | {"title": question["sessionTitle"]})
    board.overview.selection.select(question["sessionId"])
    board.ask(sheet, question, partial(_send, board, sheet, question))


async def _send(board: Board, sheet: Sheet, question: Json, answer: Json) -> None:
    try:
        await board.request("session/answer", question, questionId=question["questionId"], **answer)
    except ClientError:
        if sheet is board.sheet:
            _show(board, question)
            if text := answer.get("text"):
                board.draft.lend(board.draft.label or "reason")
                board.draft.paste(text)
        raise
    await _show_next(board, sheet, question["sessionId"])
