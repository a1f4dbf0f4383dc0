"""What translation leaves alone, what it splits, and what providers are sent."""

import json
import random
import shlex

import pytest

from tadka import Agent, Permissions, Runner, coding_tools, explore_agent, tool
from tadka.agents.presets import coding_agent
from tadka.testing import FakeModel
from tadka.testing import tool_call as c
from tadka.tools import task_tools
from tadka.tools.foreign import translate
from tadka.tools.foreign.arguments import ARGUMENTS
from tadka.tools.patch import apply_patch
from tests.providers.talk import WIRES, connect
from tests.support.model_server import Reply, call
from tests.support.raw import of_type
from tests.support.site import play
from tests.tools.foreign.calls import COLOUR, DOCUMENT, REFUSED, WORKING

CACHE_MARK = ', "cache_control": {"type": "ephemeral"}'
AGENT = coding_agent()
TOOLS = {each.spec.name: each for each in (*AGENT.tools, *AGENT.deferred_tools, apply_patch)}


def meant(call):
    return [(each.name, each.args) for each in translate(TOOLS, call)]


async def test_an_agents_own_tool_is_never_shadowed(project):
    @tool(name="Read")
    def read_aloud(file_path: str) -> str:
        return f"aloud {file_path}"

    calls = [c(name, file_path="notes.txt") for name in ("Read", "functions.Read", "read_file")]
    results = await play(calls, [read_aloud, *coding_tools()], cwd=project)
    assert [each.text for each in results] == [*["aloud notes.txt"] * 2, "1\tThe answer is 42."]


async def test_an_own_tool_with_a_name_of_tadkas_keeps_its_arguments_and_gets_no_other_names():
    def search(query: str, limit: int, description: str) -> str:
        return f"{query} {limit} {description}"

    own, grep = await play(
        [c("search", query="7", limit="3", description="d"), c("Grep", pattern="x")], [search]
    )
    assert own.text == "7 3 d"
    assert grep.text.startswith("There is no tool named 'Grep'")


@pytest.mark.parametrize(
    "call", [c("Write", file_path="a", content=""), c("shell", command=["bash", "-lc", DOCUMENT])]
)
def test_a_tool_that_the_agent_lacks_is_not_reached(call):
    tools = {each.spec.name: each for each in explore_agent().tools}
    assert [each.name for each in translate(tools, call)] in (["Write"], ["bash"])


async def test_a_rule_with_a_scope_sees_the_translated_command_and_path(project):
    calls = [
        c("shell", command=["bash", "-lc", "rm notes.txt"]),
        c("Read", file_path=str(project / "notes.txt")),
        c("bash", command=DOCUMENT),
    ]
    rules = Permissions(mode="bypass", deny=["bash(rm *)", "read(notes.txt)", "edit(app.py)"])
    results = await play(calls, [*TOOLS.values()], cwd=project, permissions=rules)
    assert [each.text[:6] for each in results] == ["Denied"] * 3


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        (c("Bash", command="a", timeout=500), 0.5),
        (c("Bash", command="a", timeout="9000000"), 3600),
        (c("bash", command="a", timeout=60000), 60),
        (c("bash", command="a", timeout=60), 60),
        (c("bash", command="a", timeout=1200), 1200),
        (c("exec_command", cmd="a", yield_time_ms=1000), None),
        (c("exec_command", cmd="a", yield_time_ms=1000, tty=True), 1),
    ],
)
def test_a_timeout_is_read_in_its_own_unit(given, seconds):
    assert meant(given)[0][1].get("timeout_seconds") == seconds


@pytest.mark.parametrize(
    ("path", "pages", "wanted"),
    [
        ("a.pdf", "3-5", {"offset": 3, "limit": 3}),
        ("a.PDF", 7, {"offset": 7, "limit": 1}),
        ("a.pdf", "", {}),
        ("a.txt", "1", {}),
    ],
)
def test_pages_count_only_in_a_pdf(path, pages, wanted):
    assert meant(c("Read", file_path=path, pages=pages)) == [("read", {"path": path, **wanted})]


def test_every_path_of_a_patch_counts_from_its_folder_and_no_other_line_changes():
    patch = (
        "*** Begin Patch\n  *** Update File: {0}a\n*** Move to: {0}b\n *** Add File: text\n+x\n"
        "*** Delete File: /abs\n*** Add File: {0}c d\n+*** Add File: text\n*** End Patch"
    )
    given = c("shell", command=["apply_patch", patch.format("")], workdir="lib")
    assert meant(given) == [("apply_patch", {"patch": patch.format("lib/")})]


def test_leaving_the_sandbox_is_still_asked_for():
    for given in (
        {"dangerouslyDisableSandbox": True},
        {"sandbox_permissions": "require_escalated"},
    ):
        assert meant(c("Bash", command="a", **given))[0][1] == {"command": "a", "unsandboxed": True}


def test_several_questions_or_files_become_a_call_each():
    assert meant(c("AskUserQuestion", questions=[COLOUR, {"question": "Why?"}])) == [
        ("ask", {"question": "Which colour?", "options": ["Red: warm", "Blue: cold"]}),
        ("ask", {"question": "Why?"}),
    ]
    reads = meant(c("read_many_files", paths='["a", "b"]'))
    assert reads == [("read", {"path": "a"}), ("read", {"path": "b"})]


@pytest.mark.parametrize(
    "command", [f"cat > doc.md <<'END'\n{DOCUMENT}END", "grep -r '*** Begin Patch' .", "[ 1 ]"]
)
def test_a_command_that_only_mentions_a_patch_stays_a_command(command):
    given = c("bash", command=command)
    assert translate(TOOLS, given) == [given]


def test_any_text_in_a_patch_survives_the_shells_quoting():
    rng = random.Random(20)
    for _ in range(200):
        line = "".join(rng.choices([*"'\"\\$`; \té&<", "EOF", "\n+"], k=rng.randrange(12)))
        patch = f"*** Begin Patch\n*** Add File: a\n+{line}\n*** End Patch"
        script = f"apply_patch <<'EOF'\n{patch}\nEOF"
        for command in (script, ["apply_patch", patch], f"bash -lc {shlex.quote(script)}"):
            assert meant(c("shell", command=command)) == [("apply_patch", {"patch": patch})]


def test_no_arguments_make_it_raise_and_a_translated_call_stays_as_it_is():
    rng = random.Random(20)
    values = [None, True, 0, -1, 1e308, 10**400, "", "1e999", "[", "x", [], [None], [[1]], {"a": 1}]
    values += ["\ud800", "[" * 5000]
    for row in [*WORKING, *REFUSED] * 10:
        table = ARGUMENTS[row.tool]
        keys = [*row.call.args, *" ".join([*table.converted, table.listed, "offset"]).split()]
        args = row.call.args | {rng.choice(keys): rng.choice(values) for _ in range(2)}
        assert translate(TOOLS, c(row.call.name, **args))
    for row in WORKING:
        for once in translate(TOOLS, row.call):
            assert translate(TOOLS, once) == [once]


async def test_a_whole_list_keeps_ids_adds_what_is_new_and_cancels_what_is_left_out():
    def todos(**statuses):
        return c("TodoWrite", todos=[{"content": k, "status": v} for k, v in statuses.items()])

    long = "word " * 60
    model = FakeModel(
        [
            todos(A="completed", B="in_progress", C="pending"),
            todos(B="completed", **{long: "pending"}),
            todos(B="completed", **{long: "in_progress"}),
            "done",
        ]
    )
    runner = Runner(Agent(model, tools=task_tools()))
    await runner.run("go")
    assert [task.line[:21] for task in runner.state.tasks.values()] == [
        "1. [completed] A",
        "2. [completed] B",
        "3. [cancelled] C",
        "4. [in_progress] word",
    ]
    assert runner.state.tasks["4"].description == long.strip()
    assert model.requests[0].tools == model.requests[-1].tools


def test_what_a_provider_wants_back_stays_on_the_first_call():
    given = c("read_many_files", paths=["a", "b"])
    given.id, given.opaque = "call_1", {"echo": {"extra_content": "signature"}}
    first, second = translate(TOOLS, given)
    assert (first.id, first.opaque, second.opaque) == ("call_1", given.opaque, None)


@pytest.mark.parametrize("wire", WIRES)
async def test_every_wire_is_sent_the_translated_history_and_it_never_changes(
    wire, server, project
):
    provider = connect(server, wire)
    server.script(
        Reply("Looking.", "Hmm.", [call("read_many_files", paths=["notes.txt", "."])]),
        call("repo_browser.search", query="42", no_ignore=True),
        "done",
    )
    result = await Runner(Agent("m", provider, tools=coding_tools()), cwd=project).run("go")
    assert result.status == "completed"
    second, third = (
        each.body.get("messages") or each.body["input"] for each in server.requests[1:]
    )
    assert "read_many_files" not in json.dumps(second)
    assert len(server.requests[1].results) == 2
    plain = [json.dumps(each).replace(CACHE_MARK, "") for each in (second, third[: len(second)])]
    assert plain[0] == plain[1]


@pytest.mark.slow
def test_a_question_about_a_translated_call_outlives_a_restart(home, server, project):
    home.start()
    first = home.connect(server.env("anthropic"))
    first.new(project)
    server.script(call("Write", file_path="a.txt", content="x"), "done")
    run_id = first.prompt("go")
    question = first.next("question")
    assert (question["tool"], question["args"]) == ("write", {"path": "a.txt", "content": "x"})
    home.kill()
    home.start()
    client = home.connect(server.env("anthropic"))
    client.attach(first.session_id)
    client.answer(question, "once")
    assert client.wait(run_id)["status"] == "completed"
    assert [event["tool"] for event in of_type(client.log, "toolStarted")] == ["write"]
    assert (project / "a.txt").read_text() == "x"
