"""A home on a real disk of 24 MB."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.support.changes import bash, tree
from tests.support.home import Home
from tests.support.raw import of_type

pytestmark = pytest.mark.slow
MB = 1_000_000


@pytest.fixture
def home(tmp_path, _forker):
    (disk := tmp_path.resolve() / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={24 * MB}", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user can't mount a disk")
    try:
        with Home(disk / "home", forker=_forker) as home:
            home.start()
            yield home
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def connect(home, server):
    return lambda: home.connect(server.env("anthropic"))


def put(folder, megabytes):
    folder.mkdir(exist_ok=True)
    for number in range(megabytes):
        (folder / f"{number}.bin").write_bytes(os.urandom(MB))
    return folder


def free(home):
    return shutil.disk_usage(home.path).free


def fill(home):
    with suppress(OSError), open(home.path.parent / "filler", "ab", buffering=0) as file:
        while True:
            file.write(bytes(65_536))


def told(client):
    return " ".join(event["text"] for event in of_type(client.events, "info"))


def test_a_folder_that_is_larger_than_the_disk_is_covered_and_leaves_it_free(agent, home, project):
    before, client = tree(put(project, 30)), agent()
    client.do(bash("rm notes.txt 0.bin"))
    assert free(home) > 18 * MB
    agent().do(prompt="Another session is stored.")
    client.rewind(0)
    assert tree(project) == before


def test_a_folder_that_fits_neither_the_disk_nor_memory_is_said_to_be(agent, home, project):
    put(project, 66)
    client = agent()
    client.do(bash("rm notes.txt"))
    assert "A rewind can't undo what commands change" in told(client)
    assert "could not be scanned" in client.history()[-1]["changes"]["unknown"]
    assert "the home's disk" in told(client)
    assert free(home) > 20 * MB


def test_the_copies_of_many_folders_share_one_limit(agent, home, tmp_path):
    clients = [agent(cwd=put(tmp_path / str(number), 4)) for number in range(6)]
    for client in clients:
        client.do(bash("true"))
        assert free(home) > 14 * MB
    clients[0].do(bash("rm 0.bin"))
    assert clients[0].rewind(0)["restored"] == ["0.bin"]


def test_a_command_that_outgrows_the_cache_is_covered(agent, home, project):
    client = agent()
    client.do(bash("rm notes.txt; for n in 1 2 3 4 5; do head -c 6M /dev/urandom > $n; done"))
    assert free(home) > 18 * MB
    client.do(bash("touch later"))
    result = client.rewind(0)
    assert {"notes.txt", "later"} <= set(result["restored"])
    assert free(home) > 4 * MB


def test_the_cache_gives_way_when_something_else_fills_the_disk(agent, home, project):
    put(project, 4)
    client = agent()
    client.do(bash("true"))
    fill(home)
    at = client.do(bash("rm notes.txt"), prompt="This is stored.")
    agent().do(prompt="So is a new session.")
    assert client.rewind(at)["restored"] == ["notes.txt"]


def test_the_cache_gives_way_in_the_middle_of_a_command_and_the_user_is_told(
    agent, home, project, server
):
    put(project, 4)
    client = agent()
    server.script(bash("echo on; until [ -e go ]; do sleep 0.01; done"))
    run_id = client.prompt("go")
    client.next("delta")
    fill(home)
    agent().do(prompt="This is stored.")
    server.script("done")
    (project / "go").touch()
    assert client.wait(run_id)["status"] == "completed"
    assert "was removed to make room" in told(client)


def test_a_daemon_starts_on_a_disk_that_has_filled_up(agent, home, project):
    put(project, 4)
    agent().do(bash("true"))
    assert home.tadka("stop").returncode == 0
    fill(home)
    home.start()
    agent().do(prompt="This is stored.")


def test_the_copies_of_what_commands_replace_leave_room_for_sessions(agent, home, project):
    put(project, 10)
    client = agent()
    rebuild = "echo more >> notes.txt; for f in *.bin; do head -c 1M /dev/urandom > $f; done"
    client.do(*[bash(rebuild)] * 4)
    assert free(home) > 4 * MB
    assert "no room to keep" in told(client)
    assert "notes.txt" in client.rewind(0)["restored"]
    assert free(home) > 4 * MB


def test_a_command_that_fills_the_disk_can_be_undone(agent, home, project):
    before, client = tree(put(project, 4)), agent()
    client.do(bash(f"rm notes.txt; cat /dev/zero > {home.path.parent}/filler"))
    client.rewind(0)
    assert tree(project) == before


def test_a_cache_that_the_user_deleted_while_it_was_open_gives_way_too(agent, home, project):
    put(project, 4)
    agent().do(bash("true"))
    shutil.rmtree(home.path / "checkpoints")
    fill(home)
    agent().do(prompt="This is stored.")
