"""The slash commands that do what `tadka inbox`, `tadka answer` and `tadka board` do."""

from tadka.kernel.errors import UsageError
from tadka.server.sessions.board import list_board
from tadka.server.sessions.inbox import answer_from_inbox, find_question, list_inbox
from tadka.server.slash.call import Call, command
from tadka_protocol import board, inbox
from tadka_protocol import methods as m
from tadka_protocol.text import harmless


@command("/inbox [ID]")
async def _inbox(call: Call) -> m.CommandResult:
    """Show the open questions of every session, or one of them."""
    if call.arguments:
        questions = [await find_question(call.hub, call.arguments)]
    else:
        questions = (await list_inbox(call.hub, m.OverviewParams())).questions
    entries = (inbox.entry_lines(each.model_dump(mode="json"), "/answer") for each in questions)
    text = "\n\n".join("\n".join(line.text for line in entry) for entry in entries)
    return m.CommandResult(text=harmless(text) or inbox.EMPTY)


@command("/answer ID OPTION [TEXT]")
async def _answer(call: Call) -> m.CommandResult:
    """Answer a question of any session."""
    match call.arguments.split(maxsplit=2):
        case [name, option, *text]:
            params = m.InboxAnswerParams(id=name, option=option, text="".join(text))
        case _:
            raise UsageError("/answer takes a question's id and an option, as /inbox shows them.")
    return m.CommandResult(text=(await answer_from_inbox(call.hub, params, call.env)).summary)


@command("/board")
async def _board(call: Call) -> m.CommandResult:
    """List the sessions that run, wait or have just ended."""
    rows = (await list_board(call.hub, m.OverviewParams())).model_dump(mode="json")["sessions"]
    return m.CommandResult(text="\n".join(board.table(rows)) or board.EMPTY, is_table=bool(rows))
