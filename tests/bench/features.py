"""Each feature's own figures, against the strict scripted model."""

import gc
import subprocess
import threading
from contextlib import closing
from functools import partial

from tadka.kernel.state.state import fork
from tadka.store import SqliteStore
from tadka_protocol.events import Configured, RunFinished, RunStarted
from tests.bench.measuring import report, timed
from tests.bench.requests import first_request, long_run, twenty_files
from tests.bench.terminal import in_pty, ms_until, terminal
from tests.bench.tools import large_repository, memory
from tests.support.model_server import ModelServer, Reply, call
from tests.support.overview import asked, numbered, said
from tests.support.raw import Raw

SESSIONS = EVENTS = 10_000


def runs(home, server, project):
    def run():
        server.script("word")
        env, argv = home.env | server.env("anthropic"), [home.program, "run", "go"]
        done = subprocess.run(argv, env=env, cwd=project, input=b"", capture_output=True)
        assert done.stdout == b"word\n", done.stderr

    run()
    report("`tadka run`, warm daemon", 150, lambda: timed(run))


def cancels(client, server, project):
    waits = {
        "a stream": (Reply("half of it", hold=threading.Event()), "delta"),
        "a retry wait": (Reply(status=429, headers={"retry-after": "50"}), "retry"),
        "a question": (call("write", path="x", content=""), "question"),
        "a command that ignores SIGTERM": (
            call("bash", command="trap '' TERM; echo; sleep 9"),
            "delta",
        ),
    }
    for name, (reply, sign) in waits.items():

        def cancel(reply=reply, sign=sign):
            client.new(project, allow=["bash"])
            server.script(reply)
            client.prompt("go")
            client.next(sign)
            return timed(lambda: client.call("session/cancel"))

        report(f"Cancel in {name}", 200, cancel)


def long_session(home, client, server, project):
    """One real run, whose turns are then repeated in the store."""
    (project / "file.txt").write_text("A line of some forty characters, or so.\n" * 25)
    reads = (call("read", path="file.txt", limit=100 + n) for n in range(100))
    server.script(*(Reply("Reading.", calls=[read]) for read in reads), "Done.")
    client.new(project)
    client.run("Read it again and again.")
    with SqliteStore(home.path / "sessions.db") as store:
        state = store.load(client.session_id)
        events = (state.history * 40)[:EVENTS]
        events = [event.model_copy(update={"seq": n}) for n, event in enumerate(events, 1)]
        unread = []
        for _ in range(10):
            long = fork(events, state.config)
            store.add(long.session_id, long.history, {})
            unread.append(long.session_id)
    gc.freeze()  # A client would not hold what was needed to make the session.

    def attach(session_id):
        with closing(Raw.connect(home.socket)) as other:
            other.initialize()
            seconds = timed(lambda: other.attach(session_id))
            assert len(other.events) >= EVENTS
            other.call("session/detach")
        return seconds

    report("Attach to 10,000 stored events", 500, lambda: attach(unread.pop()), times=10)
    client.attach(long.session_id)
    report(
        "Attach to 10,000 events of an open session", 500, lambda: attach(long.session_id), times=10
    )


def many_sessions(home, client, server, project):
    server.script("The reply.")
    client.new(project)
    client.run("The prompt.")
    with SqliteStore(home.path / "sessions.db") as store:
        state = store.load(client.session_id)
        for _ in range(SESSIONS):
            copy = fork(state.history, state.config)
            store.append(copy.session_id, copy.history, {})
    lists = {
        "List among 10,000 sessions": ({}, 50),
        "List one folder's, among 10,000": ({"cwd": str(project)}, 50),
        "Search that all 10,000 match": ({"query": "the reply"}, ""),
    }
    for name, (params, target) in lists.items():
        report(name, target, lambda p=params: timed(lambda: client.request("session/list", p)))


def overview(home, client, server, project):
    """Recent sessions fill the store. The last few are long, and wait for an answer."""
    first, turn = Configured(cwd=str(project), title="A task"), said("Some words. " * 30, 0.01)
    with SqliteStore(home.path / "sessions.db") as store:
        for number in range(SESSIONS):
            events = [RunStarted(), turn, RunFinished(status="completed", usage=turn.message.usage)]
            if number >= SESSIONS - 3:
                events = [RunStarted(), *[turn] * EVENTS, asked("a question")]
            name = f"recent{number}"
            store.append(name, numbered(name, [first, *events]), {})

    def command():
        assert home.tadka("board", "--json").stdout.count("\n") > 50

    report("`tadka board --json` among 10,000 recent, at first", "", lambda: timed(command), 1)
    report("`tadka board --json` among 10,000 recent", 300, lambda: timed(command))
    live = partial(ms_until, "a question", partial(in_pty, home, server, project, "board"))
    report("The live board's first rows among 10,000 recent", 300, live)
    for method in ("board/list", "inbox/list"):
        name = f"`{method}` among 10,000 recent"
        report(name, "", lambda method=method: timed(lambda: client.request(method)))


def features(home, env, project):
    print("\n| Work | Unit | Median | Worst | Target | Runs |\n|---|---|---|---|---|---|")
    with ModelServer() as server:
        runs(home, server, project)
        terminal(home, server, project)
        client = home.connect(server.env("anthropic"))
        cancels(client, server, project)
        for counted in (first_request, twenty_files, long_run):
            counted(client, server, project)
        long_session(home, client, server, project)
        many_sessions(home, client, server, project)
        overview(home, client, server, project)
        large_repository(home, client, server, project)
        memory(home, server, project)
