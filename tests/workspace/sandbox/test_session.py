"""A session's commands and jobs share one /tmp and one localhost, and no other session has them."""

import gc
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from tadka import Agent, Permissions, Runner, coding_tools
from tadka.testing import FakeModel, tool_call
from tadka.workspace.sandbox import storage
from tests.support.home import eventually, is_running
from tests.support.model_server import call
from tests.support.programs import needs_sandbox
from tests.workspace.sandbox.conftest import Shell

SERVE = call("bash", command="python -m http.server 8123 -b 127.0.0.1", background=True)
FETCH = "curl -sS http://127.0.0.1:8123/notes.txt"
AWAIT = f"until {FETCH} 2>/dev/null; do sleep 0.02; done"


def keepers(parent):
    found = subprocess.run(["pgrep", "-P", str(parent), "-f", "keeper of a"], capture_output=True)
    return {*map(int, found.stdout.split())}


@pytest.mark.slow
def test_a_jobs_server_and_tmp_are_reached_by_its_session_and_by_no_other(shell):
    mine, other = shell(), shell()
    assert "The answer is 42." in mine(SERVE, "echo word > /tmp/a", AWAIT)
    assert mine(f"cat /tmp/a; {FETCH}") == "word\nThe answer is 42.\n[Exit code 0]"
    said = other(f"cat /tmp/a; {FETCH}")
    assert ("No such file" in said, "Failed to connect" in said) == (True, True)


async def test_a_sub_agent_shares_its_roots(project, tmp_path):
    needs_sandbox()
    look = "cat /tmp/a; readlink /proc/self/ns/net"
    child = FakeModel([tool_call("bash", command=look), "seen"])
    steps = [tool_call("bash", command=f"echo word > /tmp/a; {look}")]
    root = FakeModel([*steps, tool_call("task", agent="child", prompt="Look."), "done"])
    subagents = [Agent(child, name="child", tools=coding_tools())]
    agent = Agent(root, tools=coding_tools(), subagents=subagents)
    await Runner(agent, project, permissions=Permissions("auto", home=tmp_path / "home")).run("go")
    mine, theirs = (model.requests[1].messages[-1].content[-1].text for model in (root, child))
    assert mine.startswith("word\nnet:")
    assert theirs == mine


def test_a_read_only_sandbox_sees_the_tmp_and_has_no_keeper(shell, shared):
    sh, others = shell(), keepers(shared.pid)
    sh("echo word > /tmp/a")
    sh.client.command("mode", "plan")
    eventually(lambda: keepers(shared.pid) <= others)
    run = sh.start("cat /tmp/a; touch /tmp/up; until [ -e go ]; do sleep 0.02; done")
    tmp = storage.session_tmp(shared.path, sh.client.session_id) / "files"
    eventually((tmp / "up").exists)
    assert keepers(shared.pid) <= others
    Path(sh.client.call("session/get")["cwd"], "go").touch()
    assert sh.results(run) == ["word\n[Exit code 0]"]


def test_the_tmp_outlasts_a_closed_session_and_goes_when_it_is_deleted(shell, shared):
    sh, others = shell(), keepers(shared.pid)
    sh("mkdir -p /tmp/d/e; echo word > /tmp/a; chmod 0 /tmp/d/e /tmp/d")
    sh.client.call("session/detach")
    eventually(lambda: keepers(shared.pid) <= others)
    sh.client.attach(sh.client.session_id)
    assert sh("cat /tmp/a") == "word\n[Exit code 0]"
    folder = storage.session_tmp(shared.path, sh.client.session_id)
    assert folder.exists()
    sh.client.call("session/delete")
    sh.client.session_id = None
    assert not folder.exists()


def test_a_socket_that_the_user_cannot_reach_leaves_the_others_hidden(shell):
    """This matters as an ordinary user. The sandbox shows the virtualenv."""
    with (
        tempfile.TemporaryDirectory(dir=sys.prefix) as shown,
        socket.socket(socket.AF_UNIX) as unreachable,
        socket.socket(socket.AF_UNIX) as server,
    ):
        (closed := Path(shown, "closed")).mkdir()
        unreachable.bind(f"{closed}/s")
        closed.chmod(0)
        server.bind(f"{shown}/s")
        said = shell()(f"test -e {shown}/s && test ! -S {shown}/s")
    assert said == "[Exit code 0]"


def test_folders_that_are_long_unused_are_removed(tmp_path):
    ages = {"tmp/a": 6, "tmp/b": 8, "cache/c": 29, "cache/d": 31}
    for name, days in ages.items():
        (tmp_path / "sandbox" / name / "files").mkdir(parents=True)
        os.utime(tmp_path / "sandbox" / name, (then := time.time() - days * 86_400, then))
    storage.remove_unused(tmp_path)
    assert sorted(path.name for path in tmp_path.glob("sandbox/*/*")) == ["a", "c"]


def test_when_the_keeper_dies_the_model_hears_of_its_jobs_and_gets_another(shell, shared, server):
    sh, others = shell(), keepers(shared.pid)
    sh(SERVE, f"echo word > /tmp/a; {AWAIT}")
    os.kill(*keepers(shared.pid) - others, signal.SIGKILL)
    assert "keeper died" in sh.client.next("jobFinished")["ending"]
    assert "word\nThe answer is 42." in sh(SERVE, f"cat /tmp/a; {AWAIT}")
    assert "keeper died" in str(server.requests[0].messages)


@pytest.mark.slow
def test_the_keeper_dies_with_the_daemon(home, server, project):
    needs_sandbox()
    daemon = home.start()
    client = home.connect(server.env("anthropic"))
    client.new(project)
    client.command("auto")
    Shell(client, server)(SERVE, AWAIT)
    [outer] = keepers(daemon)
    [inner] = keepers(outer)
    home.kill()
    eventually(lambda: not is_running(outer) and not is_running(inner))


def test_the_folders_above_a_workspace_in_tmp_are_shared_and_stay_in_place(shell, project):
    if not project.is_relative_to("/tmp"):
        pytest.skip("the tests' folders are not under /tmp")
    sh = shell()
    assert "busy" in sh(f"echo word > ../beside; mv {project.parent} /tmp/moved")
    assert sh("cat ../beside notes.txt") == "word\nThe answer is 42.\n[Exit code 0]"
    assert not (project.parent / "beside").exists()


def test_a_link_in_the_way_of_a_mount_is_replaced(tmp_path, project):
    (tmp := tmp_path / "tmp").mkdir()
    (tmp / "a").symlink_to(project)
    (tmp / "c").symlink_to(project)
    pinned = storage.clear_way(tmp, [Path("a/b/work"), Path("c")])
    assert pinned == [f"{tmp}/a", f"{tmp}/a/b"]
    assert (os.listdir(tmp), os.listdir(project)) == (["a"], ["notes.txt"])


def test_a_runner_keeps_its_tmp_between_runs_and_leaves_nothing(project, tmp_path):
    needs_sandbox()
    name = f"{uuid.uuid4()}.txt"
    write = tool_call("bash", command=f"echo word > /tmp/{name}")
    model = FakeModel([write, "done", tool_call("bash", command="cat /tmp/*.txt"), "done"])
    gate = Permissions("auto", home=tmp_path / "home")
    runner = Runner(Agent(model, tools=coding_tools()), project, permissions=gate)
    runner.run_sync("go")
    runner.run_sync("go")
    assert model.requests[-1].messages[-1].content[-1].text == "word\n[Exit code 0]"
    assert not keepers(os.getpid())
    [file] = Path("/tmp").glob(f"tadka-*/{name}")
    del runner, model
    gc.collect()
    assert not file.parent.exists()


def test_a_python_servers_first_line_can_be_waited_for(shell):
    said = shell()(SERVE, call("job_output", job_id="job1", until="Serving HTTP"))
    assert said.startswith("Serving HTTP on 127.0.0.1 port 8123")


def test_a_failed_connection_to_a_port_that_the_machine_serves_names_the_way(shell):
    sh = shell()
    with socket.create_server(("127.0.0.1", 0)) as database:
        port = database.getsockname()[1]
        connect = f": < /dev/tcp/127.0.0.1/{port}"
        assert f"`/permissions allow network(localhost:{port})`" in sh(connect)
        assert shell(f"network(localhost:{port})")(connect) == "[Exit code 0]"
    assert "The sandbox refused" not in sh(connect)
