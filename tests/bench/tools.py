"""The tools, on a large repository and on large output."""

import re
import subprocess
from pathlib import Path

from tadka.workspace.ripgrep import locate
from tests.bench.measuring import report, timed
from tests.support.model_server import call

FILES = 20_000


def call_time(client, server, made):
    """From the model's reply to the call's result, by the daemon's own clock."""
    server.script(made, "done")
    client.run("go")
    reply, *_, result = (
        event
        for event in client.log[-8:]
        if event["type"] == "toolFinished"
        or event.get("message", {}).get("stopReason") == "toolUse"
    )
    assert not result["isError"], result
    return (result["time"] - reply["time"]) * 1000


def make_repository(root):
    for n in range(FILES):
        (folder := root / f"package{n // 400}" / f"module{n // 20}").mkdir(
            parents=True, exist_ok=True
        )
        (folder / f"file{n}.py").write_text(f"def function_{n}(value):\n    return value\n" * 100)


def large_repository(home, client, server, project):
    make_repository(root := project.with_name("large"))

    def measure(made, mode="bypass"):
        client.new(root, mode=mode)
        return call_time(client, server, made)

    def against_bare():
        argv = [locate(root, home.env), "--line-number", "function_1234\\(", "."]
        bare = timed(lambda: subprocess.run(argv, cwd=root, capture_output=True, check=True))
        return measure(call("search", pattern=argv[2])) / bare

    change = call("bash", command="echo >> package1/module20/file400.py")
    report("`search` of 20,000 files, against bare `rg`", 1.5, against_bare, unit="times")
    report("The first command there, with its copy of 85 MB", "", lambda: measure(change), times=1)
    report("A later command there, with its checkpoints", 400, lambda: measure(change))
    report("The same in the sandbox", "", lambda: measure(change, "auto"))


def memory(home, server, project):
    """The rise of the daemon's peak resident memory. It reads /proc, so it needs Linux."""
    with (project.with_name("huge.txt")).open("w") as file:
        file.writelines(
            "A line of a file of two hundred megabytes, or so.\n" * 1000 for _ in range(4000)
        )
    calls = {
        "500 MB of a command's output": call("bash", command="yes | head -c 500000000"),
        "The last lines of a 200 MB file": call("read", path="../huge.txt", offset=3_999_999),
    }

    def rise(made):
        home.tadka("stop")
        process = Path(f"/proc/{home.start()}")
        client = home.connect(server.env("anthropic"))
        client.new(project, mode="bypass")
        call_time(client, server, call("bash", command="true"))
        (process / "clear_refs").write_text("5")
        before = _kilobytes(process, "VmRSS")
        call_time(client, server, made)
        return (_kilobytes(process, "VmHWM") - before) / 1000

    for name, made in calls.items():
        report(f"Memory added by: {name}", 50, lambda made=made: rise(made), times=3, unit="MB")


def _kilobytes(process, field):
    return int(re.search(rf"{field}:\s*(\d+)", (process / "status").read_text())[1])
