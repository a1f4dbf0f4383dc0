"""Python, Lua and TypeScript pick the same things to show of a question."""

import json
import subprocess

import pytest

from tadka_protocol.questions import argument_lines, command_of, note_lines
from tests.support.home import ROOT
from tests.support.neovim import WITH_PLUGIN
from tests.support.programs import needs

CWD, LONG = "/project", "x" * 100


def case(title, args, command="", arguments=(), notes=(), **fields):
    """Return a question, and the command, the arguments and the notes that are shown of it."""
    question = {"kind": "permission", "tool": title.split()[0], "title": title, "args": args}
    return question | fields, [command, [*arguments], [*notes]]


CASES = [
    case("bash ls", {"command": "ls"}, "ls", reason="bash needs approval"),
    case("bash ls", {"command": "ls"}, "ls", notes=["It runs in the sandbox."], sandboxed=True),
    case("bash ls", {"command": "ls", "unsandboxed": True}, "ls", ["unsandboxed: true"]),
    case("bash cd /far && a\nb", {"command": "a\nb", "cwd": "link"}, "cd /far && a\nb"),
    # A title that lacks the folder leaves it to the argument.
    case("bash cd a && b", {"command": "cd a && b", "cwd": "c"}, "cd a && b", ['cwd: "c"']),
    case("Connect to a:80", {"host": "a:80", "command": 'curl "a"'}, 'curl "a"', tool="network"),
    case("read a b", {"path": "a b", "limit": 3}, "", ["limit: 3"], paths=["/project/a b"]),
    case("read a", {"path": "a"}, notes=["Path: /far", "Note: no."], paths=["/far"], reason="no"),
    case("write a", {"content": "b"}, notes=["Path: /project/c"], paths=["/project/c"], diff="+b"),
    # The diff of a patch names its files, so only those outside the folder are pointed out.
    case(
        "apply_patch a, b",
        {"patch": "…"},
        notes=["Path: /project2/b"],
        paths=["/project/a", "/project2/b"],
        diff="diff --git a/a b/a\n",
    ),
    case("write a", {"content": ""}, "", ['content: ""'], diff="", reason=""),
    # An argument is not hidden because the title happens to hold its text.
    case("drop rows", {"table": "rows", "how": "drop", "if": ""}, "", ['how: "drop"', 'if: ""']),
    case("copy a", {"from": "a", "to": "a"}, "", ['from: "a"', 'to: "a"']),
    case("run é", {"command": "é", "env": {"A": ["/é", 1]}}, "", ['env: {"A":["/é",1]}']),
    # A client may cut such a title, or join its lines.
    case(f"sql {LONG}", {"query": LONG}, "", [f'query: "{LONG}"']),
    case("sql a\nb", {"query": "a\nb"}, "", ['query: "a\\nb"']),
    # A name can't begin a line of its own.
    case("read a", {"b\nc": 1}, "", ["b\\nc: 1"], ["Path: /a\\nNote: b"], paths=["/a\nNote: b"]),
    case("Trust them?", {"digest": "1"}, kind="trust"),
    ({"kind": "later", "title": "What now?"}, ["", [], []]),
]
QUESTIONS, SHOWN = ([*column] for column in zip(*CASES, strict=True))

LUA = f"""
local facts = require("tadka.facts")
io.write(vim.json.encode(vim.tbl_map(function(q)
  return {{ facts.command(q), facts.argument_lines(q), facts.note_lines(q, "{CWD}") }}
end, vim.json.decode(io.read("*a")))))
"""
JAVASCRIPT = f"""
import * as facts from "./src/webview/facts";
const shown = (q) => [facts.commandOf(q), facts.argumentLines(q), facts.noteLines(q, "{CWD}")];
console.log(JSON.stringify({json.dumps(QUESTIONS)}.map(shown)));
"""


def output(*command, given="", cwd=ROOT):
    done = subprocess.run(command, input=given, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_daemon_and_its_python_clients_pick_the_facts():
    assert [[command_of(q), argument_lines(q), note_lines(q, CWD)] for q in QUESTIONS] == SHOWN


def test_neovim_picks_the_same(tmp_path):
    needs("nvim")
    (script := tmp_path / "show.lua").write_text(LUA)
    assert json.loads(output(*WITH_PLUGIN, "-l", script, given=json.dumps(QUESTIONS))) == SHOWN


@pytest.mark.slow
@pytest.mark.alone  # It may install the extension's packages, as the tests of VS Code do.
def test_vs_code_picks_the_same():
    needs("node", "npm")
    output("make", "editors/vscode/node_modules")
    folder = ROOT / "editors/vscode"
    bundle = output(folder / "node_modules/.bin/esbuild", "--bundle", given=JAVASCRIPT, cwd=folder)
    assert json.loads(output("node", given=bundle)) == SHOWN
