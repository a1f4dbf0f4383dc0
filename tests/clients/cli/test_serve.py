"""`tadka serve --stdio`, as an editor runs it."""

import subprocess
from contextlib import contextmanager

import pytest

from tests.support.raw import Raw


@contextmanager
def editor(home, server, *flags):
    argv, pipe = [home.program, "serve", "--stdio", *flags], subprocess.PIPE
    env = home.env | server.env("anthropic")
    with subprocess.Popen(argv, env=env, stdin=pipe, stdout=pipe) as relay:
        client = Raw(relay.stdout, lambda data: (relay.stdin.write(data), relay.stdin.flush()))
        client.initialize()
        yield client
        relay.stdin.close()
        client.drain()
    assert relay.returncode == 0


def test_the_relay_shares_the_daemon_and_passes_on_its_environment(shared, server, project, tadka):
    server.script("from the editor")
    with editor(shared, server) as client:
        client.new(project)
        assert client.run("go")["outputText"] == "from the editor"
        client.request("shutdown")
        client.notify("exit")
        client.drain()
    assert "from the editor" in tadka("sessions", "show", client.session_id).stdout


def test_the_relay_starts_a_daemon_that_outlives_it(home, server):
    with editor(home, server) as client:
        pid = client.request("daemon/status")["pid"]
    assert home.pid == pid


@pytest.mark.slow
def test_a_private_kernel_ends_with_its_client_and_owns_its_session_till_then(
    home, server, project
):
    server.script("private", "shared")
    with editor(home, server, "--private") as client:
        client.new(project)
        assert client.run("go")["outputText"] == "private"
        assert home.pid is None
        home.start()
        args = ("run", "--session", client.session_id, "more")
        assert "open in another Tadka" in home.tadka(*args).stderr
    assert home.tadka(*args, env=server.env("anthropic")).stdout == "shared\n"
