"""What can be done to a session from the board. All that can't be taken back is confirmed first."""

from collections.abc import Awaitable, Callable
from functools import partial

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.terminal.board.app import Board
from tadka_clients.terminal.board.sheet import Sheet
from tadka_clients.terminal.code import is_diff, report_lines
from tadka_clients.terminal.lines import paragraph
from tadka_clients.terminal.pager import Pager
from tadka_clients.terminal.question import confirmation, declined, sending_comments
from tadka_clients.terminal.review.steps import Steps
from tadka_clients.terminal.review.walk import Walk

_MAX_NOTICE_LINES = 4
_SETTLE = "/merge settle"


def show_diff(board: Board, row: Json) -> None:
    """Show what a merge would bring, or else all that the session has changed."""
    is_unmerged = "worktree" in row and row["state"] != "merged"
    run_command(board, row, "/merge diff" if is_unmerged else "/diff", "Diff")


def review(board: Board, row: Json) -> None:
    run_command(board, row, "/changes", "Review")


def merge(board: Board, row: Json) -> None:
    sheet = board.open_sheet("Merge", row)
    board.spawn(_merge(board, sheet), sheet)


def discard(board: Board, row: Json) -> None:
    run_command(board, row, "/discard", "Discard")


def cancel(board: Board, row: Json) -> None:
    sheet = board.open_sheet("Cancel", row)

    async def go_ahead() -> None:
        result = await board.request("session/cancel", row, runId=row.get("runId"))
        _report(board, sheet, "Cancelled." if result["cancelled"] else "The run had ended.")

    question = confirmation("Its changes so far stay, and a new prompt goes on.", "/cancel")
    _confirm(board, sheet, question, go_ahead)


def run_command(board: Board, row: Json, line: str, name: str = "Command") -> None:
    """Run a slash command in a session, and show its result or its confirmation."""
    sheet = board.open_sheet(name, row)
    board.spawn(_run_command(board, sheet, line), sheet)


async def _run_command(board: Board, sheet: Sheet, line: str) -> None:
    result = await board.request("command/run", sheet.session, name=line, **board.options)
    text = result["text"]
    if "confirm" in result:
        go_ahead = partial(_run_command, board, sheet, result["confirm"])
        _confirm(board, sheet, confirmation(text, result["confirm"]), go_ahead)
    elif result.get("review"):
        await _walk(board, sheet, result["review"] if line.split()[1:] else None)
    elif is_diff(text):
        title, body = sheet.session["title"], partial(report_lines, text)
        _cover(
            board, sheet, Pager("Diff", title, body, partial(_waits, board, sheet), is_diff=True)
        )
    else:
        _report(board, sheet, text or ("The agent is at work." if "runId" in result else "Done."))


async def _walk(board: Board, sheet: Sheet, paths: list[str] | None) -> None:
    def on_end(tally: str, comments: int) -> None:
        board.tell(tally)
        if comments:
            offer, (text, line) = (
                board.open_sheet("Review", sheet.session),
                sending_comments(comments),
            )
            _confirm(
                board, offer, confirmation(text, line), partial(_run_command, board, offer, line)
            )

    steps = Steps(board.overview.daemon, sheet.session["sessionId"], paths)
    await steps.open()
    _cover(board, sheet, Walk(steps, partial(_waits, board, sheet), on_end))


def _cover(board: Board, sheet: Sheet, screen: Pager | Walk) -> None:
    """Show a screen in place of the sheet that waited for it, unless the user has closed that."""
    if sheet is board.sheet:
        board.close_sheet()
        board.screen.cover(screen)


def _waits(board: Board, sheet: Sheet) -> bool:
    """Return whether the sheet's session has an open question."""
    session_id, rows = sheet.session["sessionId"], board.overview.selection.rows
    return any(row["sessionId"] == session_id and row["status"] == "waiting" for row in rows)


async def _merge(board: Board, sheet: Sheet, preview: Json | None = None) -> None:
    """Preview a merge, or carry out the `preview` that the user agreed to."""
    plan = preview["plan"] if preview else None
    result = await board.request("session/merge", sheet.session, dryRun=not plan, plan=plan)
    lines = result["summary"].splitlines()
    if result["conflicts"]:
        text = "\n".join(line for line in lines if _SETTLE not in line)  # The question offers it.
        settle = partial(_run_command, board, sheet, _SETTLE)
        _confirm(board, sheet, confirmation(text, _SETTLE), settle)
    elif preview:
        if sheet is board.sheet:
            board.close_sheet()
            board.overview.selection.select_next_to_merge()
        seen = set(preview["summary"].splitlines())
        board.tell("\n".join(line for line in lines if line not in seen))
    elif result["plan"]:
        diff = (await board.request("command/run", sheet.session, name="/merge diff"))["text"]
        go_ahead = partial(_merge, board, sheet, result)
        _confirm(board, sheet, confirmation(result["summary"], "/merge"), go_ahead, diff)
    else:
        _report(board, sheet, result["summary"])


def _confirm(
    board: Board,
    sheet: Sheet,
    question: Json,
    go_ahead: Callable[[], Awaitable[None]],
    diff: str = "",
) -> None:
    async def on_answer(answer: Json) -> None:
        if answer["option"] == "deny":
            _report(board, sheet, declined(question))
        else:
            sheet.clear()
            await go_ahead()

    if sheet is board.sheet:
        board.ask(sheet, question, on_answer, diff)
    else:  # The user has closed it, and may believe that it went through.
        board.tell(f"{sheet.name}: nothing was done.")


def _report(board: Board, sheet: Sheet, text: str) -> None:
    """Show a short result under the rows, and a long one on its sheet."""
    if sheet is board.sheet and text.count("\n") >= _MAX_NOTICE_LINES:
        sheet.fill(partial(paragraph, text))
        return
    if sheet is board.sheet:
        board.close_sheet()
    board.tell(text)
