"""`Agent(isolation="worktree")` in the library."""

import random
import re
import shutil

import pytest

from tadka import Agent, Permissions, Runner, coding_tools
from tadka.errors import UsageError
from tadka.testing import FakeModel, tool_call
from tests.support.changes import tree
from tests.support.git import user_runs
from tests.support.worktrees import commit, what_git_has


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    monkeypatch.setenv("TADKA_HOME", str(tmp_path / "home"))


def writer(*replies, name="writer", **options):
    options = {"tools": coding_tools()} | options
    return Agent(FakeModel([*replies, "Done."]), name=name, isolation="worktree", **options)


async def result_of(child, folder, permissions=None):
    parent = Agent(FakeModel([tool_call(child.name, prompt="Do it."), "Done."]), tools=[child])
    assert (await Runner(parent, folder, permissions=permissions).run("go")).status == "completed"
    return parent.model.requests[-1].messages[-1].content[0].text


def command_in(result):
    return re.search(r"To take it in, run: (.*)", result)[1]


def files(folder):
    held = tree(folder).items()
    return {k: v for k, v in held if k.split("/")[0] != ".git" and not (folder / k).is_dir()}


def test_a_wrong_value_is_refused_and_an_isolated_agent_never_takes_over():
    with pytest.raises(UsageError, match="no isolation 'remote'"):
        Agent(isolation="remote")
    assert [*Agent(subagents=[writer()]).team()] == ["agent"]


async def test_an_agent_that_only_reads_needs_no_repository(project):
    readers = [each for each in coding_tools() if each.spec.name == "read"]
    assert await result_of(writer(tools=readers), project) == "Done."


@pytest.mark.slow
async def test_the_gate_holds_in_a_worktree_of_a_worktree(repository):
    commit(repository, "Lib", {"lib/a": "", "src/a": ""})
    paths = "../lib/b", f"{repository}/lib/c", f"{repository}/src/d", "no"
    inner = writer(*(tool_call("write", path=path, content="x") for path in paths), name="inner")
    outer = writer(tool_call("inner", prompt="Do it."), tools=[inner])
    gate = Permissions("accept-edits", deny=["write(no)"], add_dirs=["../lib"])
    result = await result_of(outer, repository / "src", gate)
    (_, branch, _), _ = what_git_has(repository)
    assert f"is kept, as {branch} is to be merged into it" in result
    assert user_runs(repository, f"git status -s; git diff --name-only main {branch}") == "lib/b"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
async def test_the_command_gives_what_the_work_would_have_given_in_place(
    repository, seed, tmp_path
):
    def script(count):
        steps = [
            "echo {n} >>{a}",
            "printf '{n}\\r\\n{n}' >{a}",
            "printf '\\0{n}' >{a}",
            "rm -rf {a}",
            "rm -f {a}; mkdir {a}; echo {n} >{a}/in",
            "rm -rf {a}; ln -s nowhere{n}/x {a}",
            "mv {a} {b}",
            "[ -f {a} ] && chmod +x {a}",
            "git add -A",
        ]
        names = ["one", "two", "'é x'", "notes.txt"]
        lines = (
            each.format(n=chance.random(), a=chance.choice(names), b=chance.choice(names))
            for each in chance.choices(steps, k=count)
        )
        return "set +e\n" + "\n".join(lines) + "\ntrue"

    chance = random.Random(seed)
    user_runs(repository, script(6))
    commit(repository, "Earlier")
    user_runs(repository, script(6))
    work, before = script(6) + "; touch made", files(repository)
    expected = shutil.copytree(repository, tmp_path / "expected", symlinks=True)
    user_runs(expected, work)
    result = await result_of(writer(tool_call("bash", command=work)), repository)
    assert files(repository) == before
    user_runs(repository, command_in(result))
    assert files(repository) == files(expected)
