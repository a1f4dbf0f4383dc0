"""The main job: a model fixes a bug, while a client on a bare socket answers its questions."""

from tests.support.model_server import Reply, call
from tests.support.raw import of_type

TEST = "python -B -m unittest -q"
FILES = {
    "mean.py": "def mean(values):\n    return sum(values) / (len(values) - 1)\n",
    "test_mean.py": (
        "import unittest\nfrom mean import mean\n\n\nclass Mean(unittest.TestCase):\n"
        "    def test_mean(self):\n        self.assertEqual(mean([2, 4]), 3)\n"
    ),
}


def fix_a_bug(home, server, wire, project):
    """Returns the client, for a look at what it was sent."""
    for name, text in FILES.items():
        (project / name).write_text(text)
    server.script(
        Reply(
            "I'll run the test.", thinking="First, reproduce.", calls=[call("bash", command=TEST)]
        ),
        [
            call("find", pattern="*.py"),
            call("search", pattern="def mean"),
            call("read", path="mean.py"),
        ],
        call("edit", path="mean.py", old_string="(len(values) - 1)", new_string="len(values)"),
        call("bash", command=TEST),
        "Fixed: it divided by one too few.",
    )
    home.start()
    client = home.connect(server.env(wire))
    client.new(project)
    run_id = client.prompt("The test fails. Fix it.")
    while (event := client.next("question", "runFinished"))["type"] == "question":
        client.answer(event, "session" if event["tool"] == "bash" else "once")

    assert client.wait(run_id)["outputText"] == "Fixed: it divided by one too few."
    assert (project / "mean.py").read_text().endswith("sum(values) / len(values)\n")
    assert {heard.wire for heard in server.requests} == {wire}
    failing, found, searched, read, _, passing = (r.text for r in server.requests[-1].results)
    assert "6.0 != 3" in failing
    assert ("test_mean.py" in found, "mean.py:1" in searched, "- 1" in read) == (True, True, True)
    assert "\nOK\n" in passing
    command, edit = of_type(client.log, "question")
    assert command["args"] == {"command": TEST}
    assert "+    return sum(values) / len(values)" in edit["diff"]
    return client
