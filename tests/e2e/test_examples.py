"""The programs in docs/examples."""

import subprocess
import sys

import pytest

from tests.support.home import ROOT
from tests.support.model_server import call
from tests.support.programs import lacking, needs

EXAMPLES = ROOT / "docs/examples"


@pytest.fixture
def example(shared, server, project):
    def example(program, name, prompt):
        env = shared.env | server.env("anthropic")
        argv = [program, EXAMPLES / name, prompt]
        return subprocess.check_output(argv, env=env, cwd=project, text=True, input="", timeout=60)

    return example


@pytest.mark.parametrize(
    ("program", "name", "programs"),
    [
        (sys.executable, "client.py", []),
        ("node", "node/client.mjs", ["node"]),
        ("sh", "client.sh", ["jq"]),
    ],
    ids=["python", "node", "shell"],
)
def test_a_client_approves_an_edit_and_denies_a_command(
    example, server, project, program, name, programs
):
    needs(*programs)
    if program == "node" and not (EXAMPLES / "node/node_modules").exists():
        lacking("run `npm ci --prefix docs/examples/node` first")
    text = 'a "quoted"\\n $line é\n'
    server.script(
        [call("write", path="new.txt", content=text), call("bash", command="ls")], "Done."
    )
    assert example(program, name, "-Write it") == "Done.\n[completed]\n"
    assert (project / "new.txt").read_text() == text
    assert "Only edit files." in server.requests[1].results[1].text


def test_the_library_example_uses_its_own_tool(example, server):
    server.script(call("count_words", path="notes.txt"))
    server.respond = lambda heard: f"{heard.results[0].text} words."
    assert example(sys.executable, "library.py", "How long is notes.txt?") == "4 words.\n"


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("own_loop.py", "Tempered spices. is_short"),
        ("state.py", "Dal. Chana."),
        ("tools.py", "failed No saffron."),
        ("output.py", "Dal 30"),
        ("subagents.py", "You are refunded. 4"),
        ("program.py", "Planned. 5 1"),
    ],
)
def test_each_example_of_the_library_guide_runs(example, name, printed):
    assert example(sys.executable, name, "") == f"{printed}\n"
