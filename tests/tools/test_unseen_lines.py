"""`write` replaces only a file that the model has seen whole."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tadka import Agent, Runner, State, coding_tools
from tadka.kernel.state.seen import line_ranges
from tadka.testing import FakeModel, tool_call
from tadka.tools.unseen import unseen_after
from tests.support.editor import Editor
from tests.support.model_server import call
from tests.support.raw import of_type, said

TEXT = "".join(f"line {number}\n" for number in range(1, 1693))
WRITE = call("write", path="long.txt", content="short\n")
WROTE = "Wrote long.txt."


def read(**args):
    return call("read", path="long.txt", **args)


def edit(old, new, **args):
    return call("edit", path="long.txt", old_string=old, new_string=new, **args)


def program(code):
    return call("program", code=code)


@pytest.fixture
def long(project):
    (project / "long.txt").write_text(TEXT)
    return project / "long.txt"


@pytest.fixture
def client(connect, project, long):
    client = connect()
    client.new(project, mode="bypass")
    return client


@pytest.fixture
def last_result(client, server):
    """Runs a prompt in which the model makes these calls, and returns the last one's result."""

    def last_result(*replies, client=client, **options):
        server.script(*replies, "Done.")
        assert client.run("go", **options)["status"] == "completed"
        return said(of_type(client.log, "toolFinished")[-1])

    return last_result


def test_a_file_of_which_one_line_was_read_is_not_replaced(last_result, long):
    assert last_result(read(limit=1), WRITE) == (
        "You have not seen lines 2-1692 of long.txt, and write would replace them. "
        "Read them first (offset=2), or use edit to change a part."
    )
    assert long.read_text() == TEXT


def test_pages_add_up_in_any_order(last_result):
    pages = read(offset=1001), read(offset=11, limit=500)
    assert "lines 1-10, 511-1000 of" in last_result(*pages, WRITE)
    assert last_result(read(limit=1000), WRITE) == WROTE


@pytest.mark.parametrize(
    "replies",
    [
        [[read(), WRITE]],
        [read(limit=1), [read(offset=2), WRITE]],
        [[read(), edit("a", "c"), WRITE]],
        [read(limit=1), [read(offset=2), edit("a", "c"), edit("c", "d"), WRITE]],
    ],
    ids=["whole", "page", "whole, edited", "page, edited"],
)
def test_a_read_in_the_same_reply_comes_too_late_for_a_write(last_result, long, replies):
    long.write_text("a\nb\n")
    assert last_result(*replies) == (
        "You wrote this before you saw what you read of long.txt. Check it, then write again."
    )
    assert last_result(WRITE) == WROTE


def test_a_file_that_was_seen_before_may_be_changed_freely_in_one_reply(last_result, long):
    long.write_text("a\nb\n")
    assert last_result(read(), [read(), edit("a", "c"), read(), WRITE]) == WROTE


def test_pages_of_different_versions_do_not_add_up(last_result, long):
    last_result(read(limit=1000))
    long.write_text(f"new\n{TEXT}")
    assert "lines 1-1000 of" in last_result(read(offset=1001), WRITE)


def test_the_models_own_file_stays_seen_after_a_look_at_a_part(last_result, long):
    long.unlink()
    create = call("write", path="long.txt", content=TEXT)
    assert last_result(create, read(limit=1), edit("line 7\n", ""), WRITE) == WROTE


@pytest.mark.parametrize(
    ("change", "unseen"),
    [
        (edit("line 3\n", "a\nb\nc\n"), "13-1694"),
        (edit("line 3\nline 4\n", ""), "9-1690"),
        (edit("line 900\n", "a\nb\n"), "11-1693"),
        (edit("line", "row", replace_all=True), "1-1692"),
    ],
)
def test_an_edit_after_a_part_works_and_leaves_the_rest_unseen(last_result, change, unseen):
    assert last_result(read(limit=10), change).startswith("Edited")
    assert f"lines {unseen} of" in last_result(WRITE)
    first, last = map(int, unseen.split("-"))
    rest = read(offset=first, limit=1000), read(offset=last - 999)
    assert last_result(*rest, WRITE) == WROTE


def test_a_line_that_was_cut_is_not_seen(last_result, long):
    long.write_text(f"a\n{'x' * 3000}\nb\n")
    assert last_result(read(), WRITE) == (
        "You have not seen line 2 of long.txt, and write would replace it. "
        "Line 2 is too long for read to show whole, so use edit. "
        "If all of the file is meant to go, remove it first."
    )


def test_an_attached_range_counts_as_those_lines(last_result):
    assert "lines 6-1692 of" in last_result(WRITE, typed="@long.txt:1-5")
    assert last_result(WRITE, typed="@long.txt:6-1000 @long.txt:1001-1692") == WROTE


def test_a_read_that_was_cut_into_an_artifact_is_not_seen(home, server, project, long, last_result):
    home.path.mkdir()
    noisy = {"match": "read", "command": "seq 9000; exit 1"}
    settings = {"hooks": {"afterTool": [noisy] * 4}, "models": {"m": {"contextWindow": 10**6}}}
    (home.path / "settings.json").write_text(json.dumps(settings))
    long.write_text(f"{'x' * 990}\n" * 200)
    home.start()
    client = home.connect(server.env("anthropic"))
    client.new(project, mode="bypass", model="anthropic:m")
    assert "artifact://" in last_result(read(), client=client)
    assert "lines 1-200 of" in last_result(WRITE, client=client)
    assert last_result(read(limit=100), read(offset=101), WRITE, client=client) == WROTE


async def test_a_read_that_never_fitted_the_window_is_not_seen(project, long):
    names = [*"abcdefg", long.name]
    for name in names:
        (project / name).write_text(f"{'x' * 99}\n" * 20)
    looks = [tool_call("read", path=name) for name in names]
    overwrite = tool_call("write", **WRITE.args)
    model = FakeModel([tool_call("read", path="."), looks, "A summary.", overwrite, "Done."])
    await Runner(Agent(model, tools=coding_tools(), context_window=6_000), project).run("go")
    elided, refused = (request.messages[-1].content[-1].text for request in model.requests[-2:])
    assert (elided.startswith("[Elided."), "lines 1-20 of" in refused) == (True, True)


async def test_an_amendment_that_is_too_long_to_show_is_not_seen(box):
    amended = "first\n" + f"{'x' * 99}\n" * 300
    await box.ok("write", path="f", content="first\n", amended=amended)
    assert "lines 2-301 of" in await box.error("write", path="f", content="")


def test_an_unsaved_buffer_must_be_seen_whole_too(shared, server, project, long):
    client = shared.connect(initialize=False)
    client.notify("client/environment", {"env": shared.env | server.env("anthropic")})
    editor = Editor(client, project, protocol=1)
    editor.open(long, "a\nb\nc\n")
    client.new(project, mode="bypass")
    server.script(read(limit=1), WRITE, read(offset=2), WRITE, "Done.")
    client.run("go")
    assert "lines 2-3 of" in server.requests[2].results[-1].text
    assert (editor.texts[long.as_uri()], long.read_text()) == ("short\n", TEXT)


def test_a_program_replaces_only_what_it_read_whole(last_result, long):
    rewrite = 'await write("long.txt", (await read("long.txt"{})).upper())'
    assert "lines 2-1692 of" in last_result(program(rewrite.format(", limit=1")))
    assert last_result(program(rewrite.format(""))) == f"Returned: {WROTE}"
    assert long.read_text() == TEXT.upper()
    assert "lines 1-1692 of" in last_result(WRITE)


def test_what_only_a_program_read_is_not_seen_by_the_model(last_result):
    assert "lines 1-1692 of" in last_result(program('len(await read("long.txt"))'), WRITE)
    assert last_result(edit("line 7\n", "")).startswith("Edited")


def test_a_file_that_the_models_program_made_is_its_own(last_result, long):
    long.unlink()
    assert last_result(program('await write("long.txt", "a\\nb\\n")'), WRITE) == WROTE


def test_a_rewind_and_a_fork_forget_the_pages_that_they_leave_out(last_result, client):
    last_result(read(limit=1000))
    at = client.log[-1]["seq"]
    last_result(read(offset=1001))
    whole, part = (client.call("session/fork", **each)["sessionId"] for each in ({}, {"at": at}))
    client.call("session/rewind", at=at)
    assert "lines 1001-1692 of" in last_result(WRITE)
    client.attach(part)
    assert "lines 1001-1692 of" in last_result(WRITE)
    client.attach(whole)
    assert last_result(WRITE) == WROTE


def test_a_restart_remembers_which_lines_were_read(home, server, project, last_result):
    home.start()
    before = home.connect(server.env("anthropic"))
    before.new(project, mode="bypass")
    last_result(read(limit=1000), client=before)
    home.kill()
    home.start()
    after = home.connect(server.env("anthropic"))
    after.attach(before.session_id)
    assert "lines 1001-1692 of" in last_result(WRITE, client=after)
    assert last_result(read(offset=1001), WRITE, client=after) == WROTE


def test_the_user_is_not_asked_about_a_write_that_would_be_refused(last_result, client):
    client.call("session/configure", mode="default")
    assert "lines 2-1692 of" in last_result(read(limit=1), WRITE)


@pytest.mark.parametrize(
    ("text", "looks", "is_whole"),
    [
        ("a\nb\n", [read()], True),
        ("", [read()], True),
        ("a\nb\n", [read(), edit("a", "c")], True),
        ("a\nb\n", [read(limit=1)], False),
        ("a\nb\n", [read(offset=2)], False),
        ("a\nb\n", [read(limit=1), edit("a", "c")], False),
        ("x" * 3000, [read()], False),
    ],
    ids=["whole", "empty", "whole, edited", "head", "tail", "head, edited", "cut"],
)
async def test_a_log_with_no_ranges_is_judged_by_its_texts(project, long, text, looks, is_whole):
    def runner(calls, state=None):
        replies = [tool_call(each.name, **each.args) for each in calls]
        return Runner(
            Agent(FakeModel([*replies, "Done."]), tools=coding_tools()), project, state=state
        )

    long.write_text(text)
    await runner(looks, state := State()).run("Look.")
    released = [event.model_copy(update={"unseen": None}) for event in state.history]
    await runner([WRITE], State.fold(state.session_id, released)).run("Write.")
    assert (long.read_text() == "short\n") == is_whole


_LINES = st.lists(st.integers(0, 30), unique=True, max_size=8)


@given(_LINES, _LINES, st.data())
def test_no_change_turns_an_unseen_line_into_a_seen_one(old, new, data):
    hidden = {line for line in old if data.draw(st.booleans())}
    unseen = line_ranges((n, n) for n, line in enumerate(old, 1) if line in hidden)
    before, after = ("".join(f"{line}\n" for line in side).encode() for side in (old, new))
    moved = unseen_after("f", before, after, unseen)
    assert hidden & {*new} <= {line for each in moved for line in new[each.first - 1 : each.last]}
