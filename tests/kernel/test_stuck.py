import itertools
import random

import pytest

from tadka import Agent, Runner, State, ToolError, coding_tools
from tadka.kernel.stuck import LONGEST_CYCLE
from tadka.testing import FakeModel, tool_call
from tests.support.changes import bash
from tests.support.model_server import call


def look(name: str):
    return f"Nothing in {name}."


def fail():
    raise ToolError("No such thing.")


def looks(names):
    return [tool_call("look", name=str(name)) for name in names]


def told_before(model):
    """The numbers of the requests that end with a notice about repeating."""
    last = (request.messages[-1] for request in model.requests)
    return [n for n, each in enumerate(last, 1) if "Repeating will not help" in each.text]


async def run(replies, tools=(look, fail), cwd=None, **options):
    model = FakeModel([*replies, "Done."])
    return await Runner(Agent(model, tools=tools, **options), cwd).run("go"), model


async def test_the_model_is_told_after_three_and_stopped_after_ten():
    result, model = await run([tool_call("fail")] * 50)
    assert (result.status, result.stopped_by, len(model.requests)) == ("limit", "stuck", 10)
    assert told_before(model) == [4, 7, 10]
    assert result.error.message == (
        "The model is stuck: it made the call `fail` 10 times in a row, with the same result. "
        "Prompt again with what to do instead, or choose a stronger model. "
        "The error was: No such thing."
    )


async def test_a_call_that_never_ran_is_named_with_its_arguments():
    result, _ = await run([tool_call("look", nam="a")] * 50)
    assert 'the call `look {"nam": "a"}` 10 times' in result.error.message


@pytest.mark.parametrize("period", range(2, LONGEST_CYCLE + 1))
async def test_a_short_cycle_is_stuck_too(period):
    result, model = await run(looks(range(period)) * 30)
    assert (result.stopped_by, len(model.requests)) == ("stuck", 3 * period + 7)
    assert told_before(model)[0] == 3 * period + 1
    assert result.error.message.count("`look") == period


async def test_a_model_that_takes_the_hint_goes_on():
    result, model = await run(looks("aaabaaac"))
    assert (result.status, told_before(model)) == ("completed", [4, 8])


async def test_a_result_that_changes_is_no_repetition_unless_only_its_timing_does():
    numbers = itertools.count(8)

    def poll():
        return f"{next(numbers)} done"

    def check():
        return f"1 failed in {next(numbers)}.25s\n" + "A long line of output.\n" * 5_000

    result, model = await run([tool_call("poll")] * 15, [poll])
    assert (result.status, told_before(model)) == ("completed", [])
    assert (await run([tool_call("check")] * 15, [check]))[0].stopped_by == "stuck"


@pytest.mark.parametrize("seed", range(5))
async def test_the_same_check_between_different_steps_is_never_stopped(seed):
    chance, replies = random.Random(seed), []
    for step in range(15):
        replies += [*looks([step]), *[tool_call("fail")] * chance.randint(1, 2)]
    result, model = await run(replies)
    assert (result.status, told_before(model)) == ("completed", [])


async def test_an_agent_may_be_allowed_to_repeat_itself():
    result, model = await run(looks("a" * 15), stop_when_stuck=False)
    assert (result.status, told_before(model)) == ("completed", [])


async def test_a_new_prompt_starts_the_count_again():
    model = FakeModel([*looks("a" * 12), "Done."])
    runner = Runner(Agent(model, tools=[look]))
    assert [(await runner.run("go")).status for _ in range(2)] == ["limit", "completed"]


async def test_the_count_is_in_the_log():
    runner = Runner(Agent(FakeModel(looks("a" * 12)), tools=[look]))
    await runner.run("go")
    reopened = State.fold("s", runner.state.history[:-1])
    assert [turn[0].result.text for turn in reopened.run.recent_turns] == ["Nothing in a."] * 10


async def test_a_stuck_subagent_is_stopped_and_its_parent_hears_why():
    child = Agent(FakeModel(looks("a" * 50)), name="child", description="Looks.", tools=[look])
    result, model = await run([tool_call("child", prompt="Look.")], [child])
    assert result.status == "completed"
    report = model.requests[-1].messages[-1].content[0]
    assert "child ended as limit. The model is stuck" in report.content[0].text


@pytest.mark.parametrize(("command", "status"), [("sleep 600", "completed"), ("true", "limit")])
async def test_waiting_is_exempt_while_the_job_runs(project, command, status):
    start = tool_call("bash", command=command, background=True)
    first = tool_call("job_output", job_id="job1", wait_seconds=0 if status == "completed" else 30)
    again = tool_call("job_output", job_id="job1", wait_seconds=0)
    result, _ = await run([start, first, *[again] * 15, "Done."], coding_tools(), project)
    assert result.status == status


def test_a_steer_starts_the_count_again(connect, server, project):
    (client := connect()).new(project)
    other = connect()

    def respond(heard):
        if len(server.requests) == 10:
            other.call("session/prompt", sessionId=client.session_id, text="on", delivery="steer")
        return call("read", path="missing.txt")

    server.respond = respond
    assert client.run("go")["stoppedBy"] == "stuck"
    assert len(server.requests) == 20


@pytest.mark.slow
def test_a_silent_command_that_gets_on_with_the_files_is_not_stuck(connect, server, project):
    (client := connect()).new(project, mode="bypass")
    server.script(*[bash("echo more >> list.txt")] * 12, "Done.")
    assert client.run("go")["status"] == "completed"


@pytest.mark.parametrize("in_one_turn", [True, False])
async def test_looking_at_a_running_job_does_not_excuse_a_failing_call(project, in_one_turn):
    start = tool_call("bash", command="sleep 600", background=True)
    cycle = [tool_call("fail"), tool_call("job_output", job_id="job1", wait_seconds=0.001)]
    replies = [cycle] * 15 if in_one_turn else cycle * 15
    result, _ = await run([start, *replies], [*coding_tools(), fail], project)
    assert result.stopped_by == "stuck"


@pytest.mark.parametrize(
    ("commands", "status", "advised"),
    [
        (["sleep 0; echo pending"], "completed", 1),
        (["cd . && sleep 0", "echo pending"], "completed", 1),
        (["sleep 0; false"], "limit", 3),
        (["echo sleep 0"], "limit", 0),
    ],
)
@pytest.mark.slow
async def test_polling_that_succeeds_is_only_told_how_to_wait(project, commands, status, advised):
    replies = [tool_call("bash", command=command) for command in commands] * 11
    result, model = await run(replies, coding_tools(), project)
    notices = [each for each in model.requests[-1].messages if "To wait for" in each.text]
    assert (result.status, len(notices)) == (status, advised)
