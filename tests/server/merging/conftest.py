"""A repository, its user, and scripted sessions in its folder or in worktrees of it."""

from functools import partial
from pathlib import Path

import pytest

from tests.support.git import user_runs
from tests.support.worktrees import commit


@pytest.fixture
def me(repository):
    """Runs the user's scripts in their checkout, where `a` and `b` hold the numbers 1 to 20."""
    numbers = "".join(f"{n}\n" for n in range(1, 21))
    commit(repository, "Numbers", {"a": numbers, "b": numbers, ".gitignore": "*.log\n"})
    return partial(user_runs, repository)


@pytest.fixture
def agent(connect, repository, me, server):
    """Makes sessions that `do` as scripted. `sh` runs a script of the user's in their folder."""

    def agent(worktree=None, client=None, cwd=repository, mode="bypass", **params):
        client = client or connect()
        client.new(cwd, mode=mode, worktree=worktree, **params)

        def script(*calls):
            for each in (*calls, "done"):
                server.script(*each if isinstance(each, tuple) else [each])

        def do(*calls, prompt="Do the work"):
            script(*calls)
            assert client.run(prompt)["status"] == "completed"

        client.script, client.do = script, do
        client.folder = Path(client.call("session/get")["cwd"])
        client.sh = partial(user_runs, client.folder)
        return client

    return agent
