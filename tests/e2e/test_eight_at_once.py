"""Eight agents change one repository at once, through a kill, with only the `tadka` command.

The repository holds the source of httpx. `REPOSITORY=PATH` takes a clone of another Python project.
"""

import os
import shutil
import threading
from pathlib import Path

import httpx
import pytest

from tests.support.git import changed_lines, git, user_runs
from tests.support.home import eventually, json_lines
from tests.support.model_server import Reply, call
from tests.support.programs import needs_sandbox
from tests.support.worktrees import make_repository

pytestmark = pytest.mark.slow


@pytest.fixture
def clone(tmp_path):
    if not (origin := os.environ.get("REPOSITORY")):
        origin = tmp_path / "origin"
        shutil.copytree(Path(httpx.__file__).parent, origin / "httpx")
        make_repository(origin, {".gitignore": "__pycache__/\n"})
    git(tmp_path, "clone", "-q", "--no-local", str(origin), "clone")
    user_runs(tmp_path / "clone", "git config user.name test; git config user.email t@example.org")
    return (tmp_path / "clone").resolve()


class Model:
    """Agent N adds a line to `files[N]`. No agent gets a reply until all eight have asked."""

    def __init__(self, files):
        self._together = threading.Barrier(len(files), timeout=60)
        self._steps = {
            n: [call("bash", command=f"echo 'AGENT_{n} = 1' >> {file}")]
            for n, file in enumerate(files)
        }
        self._steps[0].insert(0, call("ask", question="Which name?", options=["A", "B"]))
        self._steps[1].insert(0, call("write", path=".vscode/tadka-test.json", content="{}\n"))
        self._steps[2].append(call("bash", command="git commit -qam 'Add a constant'"))
        self._steps[3].insert(0, Reply("Done, I think."))  # The check sends it back to work.
        self._settle = f"perl -ni -e 'print unless /^[<=>]{{7}}( |$)/' {files[7]}"
        self._begun = set()

    def __call__(self, heard):
        if "in conflict" in heard.prompt and self._settle:
            command, self._settle = self._settle, None
            return call("bash", command=command)
        number = int(str(heard.messages).partition("Be agent ")[2][0])
        if number not in self._begun:
            self._begun.add(number)
            self._together.wait()
        return self._steps[number].pop(0) if self._steps[number] else Reply("Done.")


def test_eight_sessions_are_answered_and_merged_and_the_users_edit_stays(cold_home, server, clone):
    needs_sandbox()
    my_file, *files = user_runs(clone, "git ls-files '*.py'").split("\n")[:8]
    files.append(files[6])  # The last two add their lines at the same place.
    server.respond = Model(files)
    user_runs(clone, f"echo '# staged' >> {my_file}; git add -u; echo '# unstaged' >> {my_file}")

    def tadka(*args, status=0):
        done = cold_home.tadka(*args, env=server.env("anthropic"), cwd=clone)
        assert done.returncode == status, done.stdout + done.stderr
        assert user_runs(clone, "git status --short") == f"MM {my_file}"
        assert changed_lines(clone, "diff --cached") == ["+# staged"]
        assert changed_lines(clone, "diff") == ["+# unstaged"]
        return done.stdout.strip()

    def states():
        rows = {row["sessionId"]: row["state"] for row in json_lines(tadka("board", "--json"))}
        return [rows[each] for each in sessions]

    sessions = []
    for n, file in enumerate(files):
        flags = [f"--worktree=agent-{n}", "--mode=auto", f"--until=grep -q AGENT_{n} {file}"]
        sessions.append(tadka("run", "--detach", *flags, f"Be agent {n}."))
    eventually(lambda: states() == ["waiting"] * 2 + ["done"] * 6, seconds=60)
    before = json_lines(tadka("inbox", "--json"))

    cold_home.kill()
    assert json_lines(tadka("inbox", "--json")) == before
    asked = {question["sessionId"]: question["id"] for question in before}
    tadka("answer", asked[sessions[0]], "text", "Name it AGENT_0.")
    tadka("answer", asked[sessions[1]], "once")
    eventually(lambda: states() == ["done"] * 8)
    assert tadka("inbox", "--json") == ""
    assert "AGENT_" not in "".join((clone / file).read_text() for file in files)

    for session in sessions[:7]:
        tadka("run", "--session", session, "/merge yes")
    head = user_runs(clone, "git rev-parse HEAD")
    assert f"Conflict: {files[7]}" in tadka("run", "--session", sessions[7], "/merge yes", status=1)
    assert user_runs(clone, "git rev-parse HEAD") == head
    tadka("run", "--session", sessions[7], "/merge settle")
    tadka("run", "--session", sessions[7], "/merge yes")

    assert states() == ["merged"] * 8
    added = sorted(changed_lines(clone, "diff origin/HEAD HEAD"))
    assert added == [*(f"+AGENT_{n} = 1" for n in range(8)), "+{}"]
    for session in sessions:
        tadka("sessions", "delete", session)
    assert user_runs(clone, "git branch --list 'tadka/*'; git worktree list | wc -l") == "1"
