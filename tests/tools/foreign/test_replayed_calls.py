"""Other harnesses' calls, replayed through the real tools, the gate and hooks."""

import json
from dataclasses import replace

import pytest
from PIL import Image

from tadka import Permissions, Runner
from tadka.agents.presets import coding_agent
from tadka.commands.trust import review
from tadka.testing import FakeModel, tool_call
from tadka.tools import web_tools
from tadka_protocol.events import Answer, ToolFinished, ToolStarted
from tests.support.model_server import call
from tests.support.raw import of_type
from tests.support.site import Page, Site
from tests.tools.foreign.calls import FILES, REFUSED, WORKING, Row

CALCULATOR = {"command": "while read n; do echo got $((n)); done", "tty": True, "background": True}


class User:
    """Answers the agent's own questions, and gives no permission."""

    attended = True

    def emit(self, event):
        pass

    async def ask(self, question):
        return Answer(option={"ask": "2", "plan": "default"}.get(question.kind, "deny"))


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        hit = {"title": "Okapi", "url": "https://a.test/"}
        site.pages["/search"] = Page(json.dumps({"results": [hit]}), "application/json")
        yield site


@pytest.fixture
def filled(project, site):
    """Fills the project, and gives a function that fills in a row's arguments."""
    (project / "src").mkdir()
    Image.new("RGB", (1, 1)).save(project / "dot.png")
    for name, text in FILES.items():
        (project / name).write_text(text)

    def arguments(row):
        text = json.dumps(row.call.args).replace("ROOT", str(project))
        return json.loads(text.replace("SITE", site.url("")))

    return arguments


@pytest.fixture
def replay(project, site, filled):
    """Makes a row's call, and gives its result."""

    async def replay(row, permissions=None):
        job = [tool_call("bash", **CALCULATOR)] if row.tool.startswith("job_") else []
        made = tool_call(row.call.name, **filled(row))
        stop = [tool_call("job_stop", job_id="job1")] if job or "job" in row.says else []
        agent = coding_agent(site.url())
        fetch = web_tools(private_hosts=["127.0.0.1"])[0]
        tools = [fetch if each.spec.name == "web_fetch" else each for each in agent.tools]
        model = FakeModel([[*job, made, *stop], *["done"] * 3])
        agent = replace(agent, model=model, tools=tools, skills=False)
        if row.mode == "plan" and not permissions:
            permissions = Permissions(mode="plan")
        runner = Runner(agent, cwd=project, host=User(), permissions=permissions)
        assert (await runner.run("go")).status == "completed"
        events = [e for e in runner.state.history if isinstance(e, ToolStarted | ToolFinished)]
        assert {event.tool for event in events} <= {row.tool, "bash", "job_stop"}
        results = next(m for m in runner.state.messages if m.role == "tool").content
        assert (result := results[len(job)]).name == row.tool
        return result

    return replay


def texts(project):
    files = (path for path in project.rglob("*") if path.is_file() and path.suffix != ".png")
    return {str(path.relative_to(project)): path.read_text() for path in files}


def check(row, result, project):
    assert result.is_error == row.fails, result.text
    assert row.says in result.text
    assert row.lacks is None or row.lacks not in result.text
    assert texts(project) == FILES | row.files


def slow_if_it_types(row):
    return pytest.param(row, marks=[pytest.mark.slow] if row.tool == "job_input" else [])


@pytest.mark.parametrize("row", [*map(slow_if_it_types, WORKING)], ids=str)
async def test_a_call_does_what_it_did_in_its_own_harness(replay, project, row):
    check(row, await replay(row), project)


@pytest.mark.parametrize("row", REFUSED, ids=str)
async def test_a_call_that_cannot_be_honoured_changes_nothing_and_shows_the_next_one(
    replay, project, row
):
    check(replace(row, fails=True), await replay(row), project)


@pytest.mark.slow
@pytest.mark.parametrize("row", WORKING, ids=str)
async def test_rules_hold_under_tadkas_name(replay, project, row):
    mode = "plan" if row.mode == "plan" else "bypass"
    denied = await replay(row, Permissions(mode=mode, deny=[row.tool]))
    assert denied.text.startswith("Denied")
    assert texts(project) == FILES
    allow = [row.tool, "bash"] if row.tool.startswith("job_") else [row.tool]
    check(row, await replay(row, Permissions(mode=row.mode, allow=allow)), project)


@pytest.mark.slow
def test_hooks_and_clients_hear_only_tadkas_names(shared, connect, server, project, filled):
    names = {row.tool for row in WORKING}
    only_the_job = "tee -a heard | grep 'while read n'"
    hooks = [{"match": name, "command": only_the_job} for name in names]
    (project / ".tadka").mkdir()
    (project / ".tadka/settings.json").write_text(json.dumps({"hooks": {"beforeTool": hooks}}))
    review(shared.path, project, revoke=False, ask=False)
    for mode, first in (("default", [call("bash", **CALCULATOR)]), ("plan", [])):
        rows = [row for row in WORKING if row.mode == mode]
        (client := connect()).new(project, mode="bypass" if first else mode)
        replies = [[*first, *(call(row.call.name, **filled(row)) for row in rows)], "done"]
        server.script(*replies, *(["The job may go on."] if first else []))
        client.run("go")
        finished = of_type(client.log, "toolFinished")[len(first) :]
        assert [event["tool"] for event in finished] == [row.tool for row in rows]
        assert all(event["content"][0]["text"].startswith("Blocked") for event in finished)
        heard = [json.loads(line) for line in (project / "heard").read_text().splitlines()]
        assert {each["tool"] for each in heard} == {row.tool for row in rows}
        assert not {"file_path", "cmd", "todos"} & {key for each in heard for key in each["args"]}
        (project / "heard").unlink()
        client.call("session/delete", sessionId=client.session_id)


async def test_a_pattern_that_leaves_the_project_needs_approval(replay, project):
    (project.parent / "outside.txt").touch()
    row = Row(tool_call("Glob", pattern="ROOT/../*.txt"), "find")
    result = await replay(row, Permissions(mode="default"))
    assert result.is_error
    assert "outside.txt" not in result.content[0].text
