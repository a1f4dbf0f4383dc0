"""What the model is sent. These are counts, so one run of each is enough."""

import json

from tests.bench.measuring import report
from tests.support.model_server import call

PROGRAM = """
for name in (await find(pattern="*.py")).split():
    await read(path=name)
    await edit(path=name, old_string="old_name", new_string="new_name")
"""


def sent(name, client, server, folder, script):
    client.new(folder, mode="bypass")
    server.requests.clear()
    server.script(*script)
    assert client.run("go")["status"] == "completed"
    report(f"{name}: requests", "", lambda: len(server.requests), times=1, unit="")
    size = sum(len(request.raw) for request in server.requests) / 1000
    report(f"{name}: sent", "", lambda: size, times=1, unit="kB")


def twenty_files(client, server, project):
    names = [f"file{n}.py" for n in range(20)]
    reads = [call("read", path=name) for name in names]
    edits = [call("edit", path=n, old_string="old_name", new_string="new_name") for n in names]
    find = call("find", pattern="*.py")
    scripts = {
        "a program": [call("program", code=PROGRAM)],
        "calls in batches": [find, reads, edits],
        "one call a reply": [find, *reads, *edits],
    }
    (folder := project.with_name("twenty")).mkdir()
    for way, script in scripts.items():
        for name in names:
            (folder / name).write_text("old_name = 1\n" + "value = compute(value)\n" * 45)
        sent(f"Editing 20 files by {way}", client, server, folder, [*script, "Done."])
        assert all("new_name" in (folder / name).read_text() for name in names)


def first_request(client, server, project):
    client.new(project)
    server.script("ok")
    client.run("go")
    size = len(server.requests[-1].raw)
    report("The default agent's first request", "9,000", lambda: size, times=1, unit="bytes")


def long_run(client, server, project):
    (folder := project.with_name("long")).joinpath(".tadka").mkdir(parents=True)
    for n in range(300):
        (folder / f"{n}.py").write_text(f"value_{n:03} = compute(value)\n" * 150)
    for way, elide in (("compaction alone", False), ("elision", True)):
        settings = {"elide": elide, "models": {"m": {"contextWindow": 200_000}}}
        (folder / ".tadka/settings.json").write_text(json.dumps(settings))
        client.new(folder, model="anthropic:m")
        script = (call("read", path=f"{n}.py") for n in range(300))
        server.requests.clear()
        server.respond = lambda heard, calls=script: (
            "word " * 1000 if "only the summary" in heard.prompt else next(calls, "Done.")
        )
        assert client.run("go", maxTurns=400)["status"] == "completed"
        name, size = f"300 reads with {way}", sum(len(r.raw) for r in server.requests) / 1e6
        report(f"{name}: sent", "", lambda size=size: size, times=1, unit="MB")
        share = server.share_extending() * 100
        report(f"{name}: requests that extend the last", 95, lambda s=share: s, times=1, unit="%")
    server.respond = None
    server.requests.clear()
