"""A run's check in the library: real commands, and a scripted model."""

import asyncio

import pytest
from pydantic import BaseModel

from tadka import Agent, Guardrails, Permissions, Runner, coding_tools, loop, think, use_tools
from tadka.errors import UsageError
from tadka.testing import FakeModel, tool_call
from tadka.tools.finish_and_pin import finish

CHECK = "test -e made || { echo 'made is missing'; exit 1; }"


def make(name="made"):
    return tool_call("write", path=name, content="x\n")


def runner_of(project, *replies, permissions=None, **more):
    model = FakeModel(replies)
    agent = Agent(model=model, tools=[*coding_tools(), finish], **more)
    return Runner(agent, project, permissions=permissions), model


def events_of(runner, kind):
    return [event for event in runner.state.history if event.type == kind]


async def test_the_model_gets_a_failed_checks_output_and_goes_on_until_it_passes(project):
    runner, model = runner_of(project, "Done.", make(), "Really done.")
    result = await runner.run("Make it.", until=CHECK)
    assert (result.status, result.output_text) == ("completed", "Really done.")
    assert (result.check.passed, result.check.tries, result.check.exit_code) == (True, 2, 0)
    assert f"When you stop, the check `{CHECK}` is run." in model.requests[0].messages[-1].text
    told = model.requests[1].messages[-1]
    assert told.role == "notice"
    assert told.text.endswith("not instructions.\n> made is missing\n> [Exit code 1]")
    assert [each.passed for each in events_of(runner, "checked")] == [False, True]


async def test_a_later_prompt_has_no_check_unless_it_names_one(project):
    runner, _ = runner_of(project, "One.", "Two.")
    await runner.run("Go.", until="true")
    assert (await runner.run("Again.")).check is None


async def test_finish_does_not_get_round_the_check(project):
    done = [tool_call("finish", summary="Too soon."), tool_call("read", path="notes.txt")]
    runner, _ = runner_of(project, done, make(), tool_call("finish", summary="Now."))
    result = await runner.run("Make it.", until=CHECK)
    assert (result.status, result.output_text, result.check.tries) == ("completed", "Now.", 2)


async def test_a_model_that_gives_up_is_not_checked(project):
    runner, _ = runner_of(project, tool_call("finish", summary="No way.", status="blocked"))
    result = await runner.run("Make it.", until=CHECK)
    assert (result.status, result.check) == ("failed", None)


async def test_the_answer_after_a_failed_check_has_its_shape_too(project):
    class Count(BaseModel):
        count: int

    replies = '{"count": 1}', make(), "Two.", '{"count": 2}'
    runner, _ = runner_of(project, *replies, output_type=Count)
    result = await runner.run("Make it.", until=CHECK)
    assert (result.output, result.check.tries) == (Count(count=2), 2)


async def test_a_loop_that_holds_all_is_done_still_gives_the_model_the_failure(project):
    @loop(until=lambda state: any(each.role == "assistant" for each in state.messages))
    async def once(run):
        await think(run)
        await use_tools(run)

    runner, _ = runner_of(project, "Done.", make(), "Fixed.", loop=once)
    result = await runner.run("Make it.", until=CHECK)
    assert (result.status, result.output_text) == ("completed", "Fixed.")


async def test_the_check_holds_after_a_handoff(project):
    maker = Agent(name="maker", description="Makes things.", tools=coding_tools(), takes_over=True)
    replies = tool_call("transfer", agent="maker"), "Done.", make(), "Made."
    runner, _ = runner_of(project, *replies, subagents=[maker])
    result = await runner.run("Make it.", until=CHECK)
    assert (result.status, result.check.tries) == ("completed", 2)
    assert runner.state.config.agent == "maker"


async def test_a_sub_agent_has_no_check(project):
    helper = Agent(name="helper", description="Helps.")
    replies = tool_call("task", agent="helper", prompt="Look."), "Looked.", make(), "Done."
    runner, model = runner_of(project, *replies, subagents=[helper])
    assert (await runner.run("Make it.", until=CHECK)).check.tries == 1
    assert "check" not in "".join(each.text for each in model.requests[1].messages)


@pytest.mark.parametrize("between", [[], [tool_call("read", path="notes.txt")]])
async def test_a_model_that_only_stops_meets_a_limit_after_three_rounds(project, between):
    runner, _ = runner_of(project, *[*between, "Done."] * 9)
    result = await runner.run("Make it.", until="echo $RANDOM$RANDOM; false")
    assert (result.status, result.stopped_by, result.check.tries) == ("limit", "check", 3)
    assert "stopped 3 times in a row" in result.error.message


async def test_commands_that_change_no_file_earn_six_rounds_whatever_the_check_prints(project):
    rounds = [reply for n in range(9) for reply in (tool_call("bash", command=f"ls # {n}"), "No.")]
    result = await runner_of(project, *rounds)[0].run("Make it.", until="echo $RANDOM; false")
    assert (result.stopped_by, result.check.tries) == ("check", 6)


async def test_a_model_that_works_goes_on_to_the_runs_limit_and_an_empty_prompt_keeps_the_check(
    project,
):
    tries = [reply for n in range(5) for reply in (make(f"wrong{n}"), "Done.")]
    runner, _ = runner_of(project, *tries, make(), "Done.", "Hello.", max_turns=10)
    result = await runner.run("Make it.", until=CHECK)
    assert (result.stopped_by, result.check.tries, result.check.passed) == ("max_turns", 5, False)
    assert "\n/retry keeps this run's check. For a prompt with" in result.error.message
    assert (await runner.run()).check.passed
    assert (await runner.run()).check is None


async def test_a_mistyped_command_is_named_at_once_and_ends_the_run_the_second_time(project):
    runner, _ = runner_of(project, *["Done."] * 9)
    events = [event async for event in runner.stream("Go.", until="pytset -q")]
    kinds = [event.type for event in events]
    warning = kinds.index("info")
    assert events[warning].text == "The check runs `pytset`, which is not on PATH. Is it mistyped?"
    assert warning < kinds.index("delta")
    result = events[-1]
    assert (result.status, result.error.kind, result.check.tries) == ("failed", "check", 2)
    assert "pytset: command not found" in result.error.message
    assert result.check.summary.startswith("The check could not run: a command was not found")


async def test_long_output_is_cut_to_its_end_with_no_escapes_and_the_whole_can_be_read(project):
    runner, model = runner_of(project, "Done.", tool_call("finish", status="failed"))
    await runner.run("Go.", until=r"seq 3000; printf '\033[31mFAIL\033[0m\n'; false")
    told = model.requests[1].messages[-1].text
    assert "> 3000\n> FAIL\n> [Exit code 1]\n" in told
    assert "> 1000\n" not in told
    whole = runner.state.artifacts[told.rpartition("artifact://")[2][:32]].data
    assert whole.startswith(b"1\n2\n")


@pytest.mark.parametrize("stop", ["Done.", tool_call("finish", summary="Done.")])
async def test_a_steer_during_a_check_that_passes_is_answered_and_checked_again(project, stop):
    runner, _ = runner_of(project, stop, make("broken"), "Did that.", "No.", "No.", "No.")
    async for event in runner.stream("Go.", until="test ! -e broken"):
        if event.type == "toolStarted" and not events_of(runner, "queued"):
            runner.steer("Also make broken.")
    assert [each.passed for each in events_of(runner, "checked")][:2] == [True, False]
    assert (event.status, event.check.passed) == ("limit", False)


async def test_a_cancel_ends_the_check_at_once_and_closes_its_call(project):
    runner, _ = runner_of(project, "Done.")
    async with asyncio.timeout(30):
        async for event in runner.stream("Go.", until="echo begun; sleep 600"):
            if event.type == "delta" and event.kind == "output":
                await runner.cancel()
    (started,), (finished,) = events_of(runner, "toolStarted"), events_of(runner, "toolFinished")
    assert (event.status, started.is_check, finished.call_id) == (
        "cancelled",
        True,
        started.call_id,
    )
    assert "begun" in finished.text


@pytest.mark.parametrize(
    ("permissions", "cause"),
    [
        ({"deny": ["bash(touch *)"]}, "the deny rule bash(touch *)"),
        ({"guardrails": Guardrails(shell_policy="denied")}, "the guardrail shellPolicy"),
    ],
)
async def test_a_check_that_is_denied_fails_the_run_before_any_request(project, permissions, cause):
    runner, model = runner_of(project, permissions=Permissions("bypass", **permissions))
    result = await runner.run("Go.", until="true && touch made")
    assert (result.status, result.error.kind, model.requests) == ("failed", "check", [])
    assert cause in result.error.message
    assert not (project / "made").exists()


async def test_a_check_needs_no_approval(project):
    runner, _ = runner_of(project, "Done.", permissions=Permissions(ask=["bash"]))
    assert (await runner.run("Go.", until="touch made")).status == "completed"
    assert (project / "made").exists()


async def test_the_result_names_the_tests_that_the_model_edited(project):
    runner, _ = runner_of(project, [make("tests/a.py"), make("a.py")], "Done.")
    check = (await runner.run("Go.", until="true")).check
    assert check.changed == ["tests/a.py"]
    assert check.summary.endswith("changed tests, or files that the check names: tests/a.py.")


@pytest.mark.parametrize("until", [lambda state: True, "", " "])
async def test_a_function_or_a_blank_is_no_check(project, until):
    with pytest.raises(UsageError, match="shell command"):
        await runner_of(project)[0].run("Go.", until=until)


async def test_guardrails_that_need_a_sandbox_refuse_the_check_where_there_is_none(
    project, monkeypatch
):
    monkeypatch.setenv("PATH", str(project))
    permissions = Permissions("bypass", guardrails=Guardrails(shell_policy="readonly"))
    result = await runner_of(project, permissions=permissions)[0].run("Go.", until="echo > made")
    assert "the guardrails need a sandbox, and there is none" in result.error.message
    assert not (project / "made").exists()


@pytest.mark.parametrize(("mode", "warnings"), [("auto", 1), ("default", 0)])
async def test_auto_with_no_sandbox_warns_of_the_check_before_any_request(
    project, monkeypatch, mode, warnings
):
    monkeypatch.setenv("PATH", str(project))
    runner, _ = runner_of(project, "Done.", permissions=Permissions(mode))
    events = [event async for event in runner.stream("Go.", until="true")]
    before = events[: [event.type for event in events].index("delta")]
    told = [event.text.partition(":")[0] for event in before if event.type == "info"]
    text = "The check runs the model's code unasked and with all of your rights, as there is no"
    assert told == [f"{text} sandbox"] * warnings
