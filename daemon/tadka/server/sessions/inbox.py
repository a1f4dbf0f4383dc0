"""The inbox: the open questions of every session. Listing them loads no session."""

import asyncio
import base64
import hashlib
from pathlib import Path

from tadka.kernel.errors import QuestionClosed, UsageError
from tadka.kernel.session import Env
from tadka.server.sessions.hub import Hub
from tadka.server.sessions.projects import is_in_project
from tadka.server.sessions.stored import named_project
from tadka_protocol import methods as m
from tadka_protocol.events import Answer, Question
from tadka_protocol.inbox import IN_WORDS, not_open
from tadka_protocol.text import one_line

_ID_LENGTH = 6


async def list_inbox(hub: Hub, params: m.OverviewParams) -> m.Inbox:
    """Return the open questions, the oldest first."""
    listed = await open_runs(hub, await named_project(hub, params.cwd))
    questions = [_with_session(each, info) for info, asked in listed for each in asked]
    return m.Inbox(questions=sorted(questions, key=lambda each: (each.time or 0, each.seq or 0)))


async def open_runs(
    hub: Hub, project: list[Path] | None
) -> list[tuple[m.SessionInfo, list[Question]]]:
    """Return each root session that runs or waits, with its open questions."""
    stored = await asyncio.to_thread(hub.store.with_open_run)
    asked = await hub.recover(stored)
    found = {info.session_id: (info, asked.get(info.session_id, [])) for info in stored}
    for session_id, live in hub.open.items():  # An open session knows better.
        if not live.log.sealed and live.state.run:
            found[session_id] = live.info(), [*live.state.questions.values()]
        else:
            found.pop(session_id, None)
    listed = [each for each in found.values() if each[0].status != "idle"]
    if project is None:
        return listed
    return await asyncio.to_thread(lambda: [x for x in listed if is_in_project(x[0], project)])


async def answer_from_inbox(hub: Hub, params: m.InboxAnswerParams, env: Env) -> m.InboxAnswered:
    """Answer the question that has this id in the inbox, as a user types an answer."""
    question = await find_question(hub, params.id)
    answer = _answer_to(question, params.option, params.text.strip())
    async with hub.use(question.session_id) as live:
        await live.answer(question.question_id, answer, env)
    given = ": ".join(filter(None, [answer.option, answer.rule or answer.text]))
    summary = f"Answered “{one_line(question.title, 60)}” with {one_line(given, 100)}"
    return m.InboxAnswered(session_id=question.session_id, run_id=question.run_id, summary=summary)


async def find_question(hub: Hub, name: str) -> m.InboxQuestion:
    """Return the open question that has this id in the inbox, or this `questionId`."""
    questions = (await list_inbox(hub, m.OverviewParams())).questions
    found = [each for each in questions if name in (each.id, each.question_id)]
    if not found:
        raise QuestionClosed(not_open(name))
    if len(found) > 1:
        names = (each.question_id if name == each.id else each.id for each in found)
        raise UsageError(f"Several questions have the id {name}. Use one of {', '.join(names)}.")
    return found[0]


def _with_session(question: Question, info: m.SessionInfo) -> m.InboxQuestion:
    # The id comes from the question alone, so no other one inherits it, and a restart keeps it.
    digest = hashlib.sha256(f"{info.session_id}/{question.question_id}".encode()).digest()
    about = {
        "id": base64.b32encode(digest).decode().lower()[:_ID_LENGTH],
        "session_title": info.title,
        "cwd": info.cwd,
        "branch": info.worktree.branch if info.worktree else None,
    }
    return m.InboxQuestion.model_validate(dict(question) | about)


def _answer_to(question: Question, option: str, text: str) -> Answer:
    """Read an option and the words after it, or raise `UsageError` with what would do."""
    options = [each.id for each in question.options]
    if option in ("session", "always") and option in options and text:
        return Answer(option=option, rule=text)
    if option in options:
        return Answer(option=option, text=text or None)
    ways = [f"one of the options {', '.join(options)}"] if options else []
    if question.kind == "ask":
        if option in (IN_WORDS, ""):
            if text:
                return Answer(text=text)
        elif " " in option or not options:  # It can't be a mistyped option.
            return Answer(text=f"{option} {text}".strip())
        ways.append(f"`{IN_WORDS}` and then your own words")
    raise UsageError(f"{option[:64]!r} is no answer to this question. Give {', or '.join(ways)}.")
