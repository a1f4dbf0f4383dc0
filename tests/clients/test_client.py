"""`tadka_clients.Client`."""

import asyncio
import threading
from contextlib import aclosing

import pytest

from tadka_clients import Client, LentTool, RequestError
from tadka_clients.session import _Deduplicator
from tadka_protocol.codes import Code
from tadka_protocol.events import Delta, Question, RunFinished
from tadka_protocol.methods import AttemptsParams
from tests.support.attempts import CHECK, plays, writes
from tests.support.model_server import Reply, call
from tests.support.programs import needs_sandbox
from tests.support.worktrees import make_repository

SUM = {"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}}


async def divide(a, b):
    return a / b


@pytest.fixture
async def sdk(shared, server):
    async with Client(shared.env | server.env("anthropic")) as client:
        yield client


@pytest.fixture
async def own(home, server):
    home.start()
    async with Client(home.env | server.env("anthropic")) as client:
        yield client


async def test_it_gives_a_run_or_a_session_a_check(sdk, server, project):
    server.script("Done.", "Done.")
    session = await sdk.new(project)
    assert (await session.run("go", until="true")).check.passed
    await session.configure(until="false")
    assert not (await session.run("go", max_turns=1)).check.passed


@pytest.mark.slow
async def test_it_waits_for_attempts_in_the_sandbox(sdk, server, project):
    needs_sandbox()
    server.respond = plays([], [writes(1)])
    folder = str(make_repository(project))
    params = AttemptsParams(
        cwd=folder, mode="auto", count=2, text="go", until=f"git log && {CHECK}"
    )
    report = await sdk.attempts(params)
    assert [each.state for each in report.attempts] == ["limit", "passed"]


async def test_it_answers_from_the_inbox_and_reads_the_board(sdk, server, project):
    server.script(call("ask", question="Which?"), "Done.")
    session = await sdk.new(project)
    async with aclosing(session.stream("go")) as events:
        async for event in events:
            if isinstance(event, Question):
                break
    questions = await sdk.inbox(cwd=project)
    assert [row.state for row in await sdk.board(cwd=project)] == ["waiting"]
    assert (await sdk.answer(questions[0].id, "text", "This one.")).id == session.id
    assert (await session.wait(event.run_id)).output_text == "Done."


async def test_it_runs_forks_lists_and_deletes(sdk, server, project):
    server.respond = lambda heard: f"{len(heard.messages)} so far"
    session = await sdk.new(project)
    assert (await session.run("a")).output_text == "1 so far"
    copy = await session.fork()
    await copy.configure(title="The copy")
    assert (await copy.run("b")).output_text == "3 so far"
    await session.delete()
    assert [each.title async for each in sdk.sessions(cwd=str(project))] == ["The copy"]
    with pytest.raises(RequestError) as refused:
        await sdk.open(session.id)
    assert refused.value.code == Code.NOT_FOUND


async def test_a_stream_waits_for_answers(sdk, server, project):
    server.script(call("bash", command="touch made"), "All done now.")
    session, text = await sdk.new(project), ""
    async for event in session.stream("go"):
        if isinstance(event, Question):
            await session.answer(event.question_id, "once")
        elif isinstance(event, Delta):
            text += event.text
    assert (text, event.status, (project / "made").exists()) == ("All done now.", "completed", True)


@pytest.mark.parametrize("divide", [divide, lambda a, b: a / b], ids=["async", "sync"])
async def test_a_lent_tools_result_and_exception_reach_the_model(sdk, server, project, divide):
    server.script([call("divide", a=6, b=3), call("divide", a=1, b=0)], "done")
    session = await sdk.new(project, tools=[LentTool("divide", "Divide.", SUM, divide, "read")])
    await session.run("go")
    good, bad = server.requests[1].results
    assert (good.text, bad.is_error, "ZeroDivisionError" in bad.text) == ("2.0", True, True)


async def test_the_list_can_be_followed(sdk, project):
    first = await sdk.new(project)
    async with aclosing(sdk.changes()) as changes:
        async for change in changes:
            if change.session_id == first.id and change.deleted:
                break
            if change.session_id == first.id:
                await first.delete()
    assert change.cwd == str(project)


@pytest.mark.slow
async def test_it_resumes_from_its_cursor_when_the_daemon_dies(own, home, server, project):
    server.script(call("divide", a=6, b=3), "done")
    session = await own.new(project, tools=[LentTool("divide", "Divide.", SUM, divide)])
    numbers = []
    async for event in session.stream("go"):
        numbers += [event.seq] if event.seq else []
        if isinstance(event, Question):
            home.kill()
            await session.answer(event.question_id, "once")
    assert numbers == list(range(2, event.seq + 1))
    assert (event.status, server.requests[1].results[0].text) == ("completed", "2.0")


async def test_a_wait_outlasts_the_daemon(own, home, server, project):
    server.script(Reply("half of it", hold=threading.Event()))
    session = await own.new(project)
    async with aclosing(session.stream("go")) as events:
        async for event in events:
            if isinstance(event, Delta):
                break
    waiting = asyncio.create_task(session.wait(event.run_id))
    await asyncio.to_thread(home.kill)
    assert (await waiting).status == "interrupted"


@pytest.mark.slow
async def test_a_watcher_does_not_restart_a_daemon_that_was_stopped(own, home, server, project):
    server.script("later")
    session = await own.new(project)
    async with aclosing(session.events()) as events:
        await anext(events)
        following = asyncio.ensure_future(anext(events))
        await asyncio.to_thread(home.tadka, "stop")
        await asyncio.sleep(1.5)
        assert home.pid is None
        await session.run("go")
        assert (await following).seq == 2
        async for event in events:
            if isinstance(event, RunFinished):
                break
    assert event.output_text == "later"


async def test_a_stream_behind_an_open_question_shows_it(sdk, server, project):
    server.script(call("bash", command="true"), "first", "second")
    session = await sdk.new(project)
    async with aclosing(session.stream("a")) as events:
        while not isinstance(await anext(events), Question):
            pass
    async for event in session.stream("b"):
        if isinstance(event, Question):
            await session.answer(event.question_id, "once")
    assert event.output_text == "second"


def test_a_retry_that_was_missed_while_disconnected_is_made_up_for():
    heard = _Deduplicator()
    sent = [(1, "FIRST TRY"), (1, "FIRST TRY, more"), (2, "Second attempt")]
    deltas = [Delta(kind="text", offset=0, draft=draft, text=text) for draft, text in sent]
    news = [getattr(each, "text", each.type) for delta in deltas for each in heard.unseen(delta)]
    assert news == ["FIRST TRY", ", more", "retry", "Second attempt"]


async def test_rules_and_folders_can_be_changed_later(sdk, project):
    session = await sdk.new(project, allow=["bash(ls)"])
    await session.configure(allow=[], deny=["edit"], add_dirs=[project.parent])
    now = await session.get()
    assert (now.allow, now.deny, now.add_dirs) == ([], ["edit"], [str(project.parent)])


async def test_an_answer_can_change_the_rule(sdk, server, project):
    server.script(call("bash", command="touch a"), call("bash", command="mkdir b"), "done")
    session = await sdk.new(project)
    await session.prompt("go")
    async with aclosing(session.events()) as events:
        question = await anext(event async for event in events if isinstance(event, Question))
    await session.answer(question.question_id, "session", rule="bash")
    assert (await session.wait(question.run_id)).status == "completed"
