"""Six sessions in one repository, in the states that a board shows. Only the model is scripted."""

from tests.support.model_server import Reply, call
from tests.support.worktrees import make_repository

CHECK = "test ! -e broken.py"
RUNNING_STEP = "bash sh bench.sh"


def make_shop(folder):
    return make_repository(folder, {"price.py": "total = round(sum(prices), 2)\n"})


def writes(path, lines):
    return call("write", path=path, content="".join(f"line_{n} = {n}\n" for n in range(lines)))


def start_sessions(home, server, project):
    client = home.connect(server.env("anthropic"))

    def start(name, title, until, *replies, check=None):
        """Start a session in a worktree, and wait for an event of the type `until`."""
        server.script(*replies)
        client.new(project, worktree=name, mode="accept-edits", allow=["bash(sh *)"])
        client.prompt(title, until=check)
        client.next(until)

    def calls(*made, tokens=40_000):
        return Reply(calls=made, usage=(tokens, tokens // 20))

    read = call("read", path="price.py")
    edit = call(
        "edit", path="price.py", old_string="round(sum(prices), 2)", new_string="half_up(prices)"
    )
    manual = calls(writes("INSTALL.md", 31), tokens=9_000)
    start("manual", "Update the manual", "runFinished", manual, "The install page now uses uv.")
    client.call("session/merge")
    rounding = calls(read), calls(edit, writes("test_price.py", 12)), "Totals now round half up."
    start("prices", "Round prices half up", "runFinished", *rounding, check=CHECK)
    refused = Reply(status=400, error="Your credit balance is too low.")
    start("orders", "Export orders as CSV", "runFinished", calls(writes("export.py", 48)), refused)
    bench = call("write", path="bench.sh", content="while test -e bench.sh; do sleep 1; done\n")
    parser = calls(writes("broken.py", 212), bench, tokens=310_000), "Ported."
    running = calls(call("bash", command="sh bench.sh"))
    start("parser", "Port the parser to Rust", "checked", *parser, running, check=CHECK)
    client.next("toolStarted")
    testing = calls(call("bash", command="pytest -x tests/test_cache.py"))
    start("flaky", "Fix the flaky cache test", "question", calls(writes("cache.py", 4)), testing)
    asking = call("ask", question="Which queue should I use?", options=["Redis", "PostgreSQL"])
    start("mail", "Send mail in the background", "question", calls(asking, tokens=12_000))
