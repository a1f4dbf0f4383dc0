import asyncio
from pathlib import Path

import pytest

from tadka import Agent, Permissions, Runner, ToolContext, coding_tools, tool
from tadka.testing import FakeModel, tool_call
from tadka_protocol.events import Answer, Question, ToolFinished, ToolStarted
from tadka_protocol.messages import ToolCall


class Person:
    attended = True

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    def emit(self, event):
        pass

    async def ask(self, question):
        self.asked.append(question)
        return self.answers.pop(0)


def results(model):
    return model.requests[-1].messages[-1].content


async def test_consecutive_reads_run_together_and_any_other_call_runs_alone():
    trace, barrier = [], asyncio.Barrier(2)

    @tool(risk="read")
    async def look(name: str):
        trace.append(f"+{name}")
        await barrier.wait()
        trace.append("-")
        return name

    @tool(risk="write")
    async def change(name: str):
        trace.append(f"+{name}")
        await asyncio.sleep(0.01)
        trace.append("-")
        return name

    calls = [tool_call("change" if name in "CD" else "look", name=name) for name in "abCDef"]
    model = FakeModel([calls, "done"])
    await Runner(Agent(model, tools=[look, change])).run("go")
    assert "".join(trace) == "+a+b--+C-+D-+e+f--"
    assert [result.text for result in results(model)] == list("abCDef")


async def test_a_call_that_cannot_run_tells_the_model_why(project):
    broken = ToolCall(name="read", invalid="its arguments were cut off")
    model = FakeModel([[tool_call("raed", path="x"), broken], "done"])
    runner = Runner(Agent(model, tools=coding_tools()), project)
    await runner.run("go")
    assert [result.text for result in results(model)] == [
        "There is no tool named 'raed'. Did you mean read?",
        "This call did not run: its arguments were cut off",
    ]
    assert not any(isinstance(event, ToolStarted) for event in runner.state.history)


async def test_empty_repeated_and_illegal_ids_are_replaced_and_all_run():
    def ping():
        return "pong"

    turn = [ToolCall(id=name, name="ping") for name in ("a", "a", "", "functions.ping:0")]
    runner = Runner(Agent(FakeModel([turn, turn[0], "done"]), tools=[ping]))
    await runner.run("go")
    ids = [event.call_id for event in runner.state.history if isinstance(event, ToolFinished)]
    assert len(set(ids)) == 5
    assert all(name.isidentifier() for name in ids)


async def test_an_exception_fails_the_run_closes_its_calls_and_reaches_the_caller():
    def boom():
        raise KeyError("oops")

    model = FakeModel([[tool_call("boom"), tool_call("boom")], "recovered"])
    runner = Runner(Agent(model, tools=[boom]))
    with pytest.raises(KeyError):
        await runner.run("go")
    assert runner.state.history[-1].error.message.endswith("unexpected error (KeyError: 'oops').")
    assert (await runner.run("again")).output_text == "recovered"
    first, second = model.requests[-1].messages[-2].content
    assert "may or may not have run" in first.text
    assert "did not run" in second.text


async def test_a_cancel_keeps_the_output_so_far_and_gives_every_call_one_result():
    started = asyncio.Event()

    async def slow(context: ToolContext):
        context.output("half way")
        started.set()
        await asyncio.Event().wait()

    runner = Runner(Agent(FakeModel([[tool_call("slow")] * 3]), tools=[slow]))
    running = asyncio.create_task(runner.run("go"))
    await started.wait()
    await runner.cancel()
    assert (await running).status == "cancelled"
    texts = [result.text for result in runner.state.messages[-1].content]
    assert texts[0].endswith("Its last output:\nhalf way")
    assert texts[1:] == ["This call did not run, because the user cancelled the run first."] * 2


async def test_a_lone_surrogate_is_replaced_before_it_is_kept_or_sent():
    def name():
        return "caf\udcff"

    model = FakeModel([tool_call("name"), "done"])
    await Runner(Agent(model, tools=[name])).run("\ud800")
    assert model.requests[-1].messages[0].text == "\ufffd"
    assert results(model)[0].text == "caf\ufffd"


async def test_with_nobody_to_ask_the_model_is_told_the_rule(project):
    model = FakeModel([tool_call("bash", command="touch x"), "done"])
    await Runner(Agent(model, tools=coding_tools()), project, permissions=Permissions()).run("go")
    assert results(model)[0].text.endswith("The rule that would allow it: bash(touch x)")
    assert not (project / "x").exists()


async def test_a_session_approval_covers_that_call_and_no_other(project):
    person = Person(Answer(option="session"), Answer(option="deny", text="Use make."))
    commands = ["touch a", "touch a", "touch a; touch x"]
    model = FakeModel([[tool_call("bash", command=command) for command in commands], "done"])
    agent = Agent(model, tools=coding_tools())
    await Runner(agent, project, host=person, permissions=Permissions()).run("go")
    assert [question.args["command"] for question in person.asked] == commands[::2]
    assert results(model)[2].text == "The user denied this call, and said: Use make."
    assert not (project / "x").exists()


async def test_a_question_shows_the_diff_and_takes_the_file_as_amended(project):
    person = Person(Answer(option="once", content="mine\n"))
    model = FakeModel([tool_call("write", path="new.txt", content="theirs\n"), "done"])
    agent = Agent(model, tools=coding_tools())
    await Runner(agent, project, host=person, permissions=Permissions()).run("go")
    assert "+theirs" in person.asked[0].diff
    assert (project / "new.txt").read_text() == "mine\n"


async def test_a_hopeless_edit_is_not_put_to_the_user(project):
    model = FakeModel([tool_call("edit", path="gone", old_string="a", new_string="b"), "done"])
    runner = Runner(
        Agent(model, tools=coding_tools()), project, host=Person(), permissions=Permissions()
    )
    await runner.run("go")
    assert results(model)[0].is_error
    assert not any(isinstance(event, Question) for event in runner.state.history)


async def test_a_gate_that_breaks_lets_nothing_run(project):
    class Broken(Permissions):
        def decide(self, action, state, workspace):
            raise RuntimeError("broken")

    model = FakeModel([tool_call("bash", command="touch x")])
    with pytest.raises(RuntimeError):
        await Runner(Agent(model, tools=coding_tools()), project, permissions=Broken()).run("go")
    assert not (project / "x").exists()


@pytest.mark.parametrize("kind", ["deny", "ask"])
async def test_a_search_leaves_out_the_files_that_may_not_be_read(project, kind):
    (project / ".env").write_text("The answer is secret.")
    model = FakeModel(
        [[tool_call("search", pattern="answer"), tool_call("find", pattern="*")], "ok"]
    )
    permissions = Permissions(**{kind: ["read(.env)"]})
    await Runner(Agent(model, tools=coding_tools()), project, permissions=permissions).run("go")
    assert [r.text for r in results(model)] == ["notes.txt:1:The answer is 42.", "notes.txt"]


async def test_the_gate_sees_every_path_and_every_text(project):
    @tool(risk="read")
    def many(paths: dict[str, list[Path]]):
        return [str(path) for path in paths["all"]]

    @tool(risk="read")
    def sql(database: str, query: str):
        return "ran"

    calls = [tool_call("many", paths={"all": names}) for names in (["a"], ["a", "../b"])]
    model = FakeModel([[*calls, tool_call("sql", database="main", query="DROP x")], "done"])
    permissions = Permissions(deny=["sql(DROP*)"])
    await Runner(Agent(model, tools=[many, sql]), project, permissions=permissions).run("go")
    inside, outside, dropping = results(model)
    assert (inside.text, outside.is_error, dropping.is_error) == (f'["{project}/a"]', True, True)
