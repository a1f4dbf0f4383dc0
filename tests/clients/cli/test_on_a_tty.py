"""`tadka run` and `attach` on a terminal."""

import threading
from contextlib import ExitStack, closing

import pexpect
import pytest

from tests.support.attempts import CHECK, plays, writes
from tests.support.model_server import Reply, call
from tests.support.questions import LAST_WORDS, scripted_questions
from tests.support.worktrees import make_repository

TOUCH = call("bash", command="touch made")


@pytest.fixture
def terminal(shared, server, project):
    with ExitStack() as stack:

        def terminal(*args, home=shared):
            env = home.env | server.env("anthropic") | {"NO_COLOR": "1"}
            child = pexpect.spawn(home.program, [*args], env=env, cwd=project, encoding="utf-8")
            child.delaybeforesend = None
            return stack.enter_context(closing(child))

        yield terminal


def ending(child):
    child.expect(pexpect.EOF)
    child.wait()
    return child.exitstatus, child.before


@pytest.mark.slow
def test_the_questions_of_attempts_come_one_at_a_time(terminal, server, project):
    make_repository(project)
    server.respond = plays([writes(1)], [writes(1)])
    child = terminal("run", "--attempts", "2", "--until", CHECK, "go")
    numbers = []
    for answer in "ny":
        child.expect(r"\[(\d)\] This attempt asks:\r\n\? write made")
        numbers.append(child.match[1])
        child.expect_exact("> ")
        child.sendline(answer)
    status, said = ending(child)
    assert (status, sorted(numbers)) == (0, ["1", "2"])
    assert f"The best is attempt {numbers[1]}." in said


def test_the_answer_streams_and_is_shown_once(terminal, server):
    server.script(Reply("first half, later half", hold=(hold := threading.Event())))
    child = terminal("run", "go")
    child.expect_exact("first half,")
    hold.set()
    assert ending(child) == (
        0,
        " later half\r\nNo files changed.\r\n10 tokens in, 5 out, $0.0001\r\n",
    )


@pytest.mark.parametrize(
    ("typed", "ran", "told"),
    [
        ("y\n", True, "Exit code 0"),
        ("n use make\n", False, "said: use make"),
    ],
)
def test_a_question_is_asked_inline(terminal, server, project, typed, ran, told):
    server.script(TOUCH, "done")
    child = terminal("run", "go")
    child.expect_exact("? bash touch made")
    child.expect_exact("> ")
    child.sendline("a different way")
    child.expect_exact("Type one of y, s, a, n")
    child.send(typed)
    assert ending(child)[0] == 0
    assert (project / "made").exists() is ran
    assert told in server.requests[1].results[0].text


def test_a_long_command_is_shown_whole_and_escapes_do_nothing(terminal, server):
    command = "echo " + "x" * 300 + " \x1b[2K\r# hidden"
    server.script(Reply("\x1b]0;title\x07", calls=[call("bash", command=command)]))
    child = terminal("run", "go")
    child.expect_exact("> ")
    assert "x" * 300 + " \\x1b[2K\\r# hidden" in child.before
    assert "\x1b" not in child.before


def test_what_was_typed_ahead_answers_nothing(terminal, server, project):
    server.script(Reply("Thinking", calls=[TOUCH], hold=(hold := threading.Event())), "done")
    child = terminal("run", "go")
    child.expect_exact("Thin")
    child.sendline("y")
    child.expect_exact("y\r\n")
    hold.set()
    child.expect_exact("> ")
    child.sendintr()
    assert ending(child)[0] == 130
    assert not (project / "made").exists()


def test_a_question_goes_away_when_another_terminal_answers(terminal, server):
    server.script(TOUCH, "all done")
    running = terminal("run", "go")
    running.expect_exact("[n] Deny")
    other = terminal("attach", "--until-idle")
    other.expect(r"\[n\] Deny.*\n> ")
    other.sendline("y")
    other.expect_exact("all done")
    status, shown = ending(running)
    assert (status, "Answered by another client" in shown, "all done" in shown) == (0, True, True)


@pytest.mark.slow
def test_a_question_on_screen_can_still_be_answered_after_the_daemon_dies(
    terminal, home, server, project
):
    server.script(TOUCH, "all done")
    home.start()
    child = terminal("run", "go", home=home)
    child.expect(r"\[n\] Deny.*\n> ")
    home.kill()
    child.sendline("y")
    status, shown = ending(child)
    assert (status, "all done" in shown, (project / "made").exists()) == (0, True, True)


@pytest.mark.parametrize("how", ["hang up", "end of input"])
def test_leaving_a_question_does_not_answer_it(terminal, tadka, server, how):
    server.script(TOUCH)
    child = terminal("run", "go")
    child.expect(r"\[n\] Deny.*\n> ")
    child.close() if how == "hang up" else (child.sendeof(), ending(child))
    assert '"status":"waiting"' in tadka("sessions", "--here", "--json").stdout


def test_no_line_of_a_command_passes_for_the_question(terminal, server):
    server.script(call("bash", command="touch hidden" + "\n" * 60 + "? bash ls"))
    child = terminal("run", "go")
    child.expect_exact("[y]")
    assert "\n│ ? bash ls\r\n  That is 61 lines, from: bash touch hidden" in child.before


def test_a_piped_prompt_can_still_ask_on_the_terminal(shared, server, project):
    server.script(TOUCH, "done")
    env = shared.env | server.env("anthropic")
    with closing(
        pexpect.spawn("sh", ["-c", "echo go | tadka run -"], env=env, cwd=project)
    ) as child:
        child.expect(rb"\[n\] Deny.*\n.*> ")
        child.sendline("y")
        assert (ending(child)[0], (project / "made").exists()) == (0, True)


@pytest.mark.parametrize(("typed", "heard"), [("2", "Blue"), ("no, green", "no, green")])
def test_an_ask_takes_a_number_or_words(terminal, server, typed, heard):
    server.script(call("ask", question="Which?", options=["Red", "Blue"]), "done")
    child = terminal("run", "go")
    child.expect(r"(?s)\[2\] Blue.*\n> ")
    child.sendline(typed)
    ending(child)
    assert server.requests[1].results[0].text == f"The user answered: {heard}"


@pytest.mark.parametrize(("typed", "kept"), [("y", False), ("", True)])
def test_undo_asks_before_it_takes_back_what_a_command_did(
    terminal, tadka, server, project, typed, kept
):
    server.script(TOUCH, "done")
    tadka("run", "--mode=bypass", "go")
    child = terminal("run", "--continue", "/undo")
    child.expect(r"(?s)Would remove: made.*\[y/N\] ")
    child.sendline(typed)
    assert (ending(child)[0], (project / "made").exists()) == (int(kept), kept)


def test_a_project_is_trusted_and_a_plan_approved_inline(terminal, server, project):
    (project / ".tadka").mkdir()
    (project / ".tadka/settings.json").write_text('{"permissions": {"allow": ["bash(touch *)"]}}')
    declined = terminal("trust")
    declined.expect_exact("[y/N] ")
    declined.sendline("")
    assert ending(declined)[0] == 1
    server.script(call("present_plan", plan="Touch\x1b[2J it."), TOUCH, "done")
    child = terminal("run", "--mode", "plan", "go")
    for shown, typed in (("bash(touch *)", "y"), ("[1] Approve", "1")):
        child.expect_exact(shown)
        assert "\x1b" not in child.before
        child.expect_exact("\n> ")
        child.sendline(typed)
    assert (ending(child)[0], (project / "made").exists()) == (0, True)


def test_a_rule_is_changed_and_the_next_calls_are_answered_together(terminal, server, project):
    server.script(
        TOUCH,
        call("bash", command="touch more"),
        [call("write", path=name, content=f"  text of {name}") for name in "bc"],
        "done",
    )
    child = terminal("run", "go")
    for shown, typed in [
        ("add your own after the s or a", "s bash(touch m*"),
        ("is malformed", "s bash(touch m*)"),
        ("[4] Show all 2 calls", "4"),
        ("+  text of c", "1"),
    ]:
        child.expect_exact(shown)
        child.expect_exact("> ")
        child.sendline(typed)
    assert ending(child)[0] == 0
    assert all((project / name).exists() for name in ("made", "more", "b", "c"))


@pytest.mark.slow
def test_a_question_shows_all_that_is_needed_to_judge_it(terminal, server, project):
    with scripted_questions(server, project) as questions:
        child, shown = terminal("run", "--mode", "auto", "go"), []
        for _ in questions.facts:
            child.expect_exact("[y] Allow once")
            shown.append(child.before.rpartition("? ")[2])
            child.expect_exact("\n> ")
            child.sendline("y")
        child.expect_exact(LAST_WORDS)
        questions.check(shown)


def test_the_diff_of_a_file_from_windows_has_no_stray_marks(terminal, server, project):
    (project / "w.txt").write_bytes(b"one\r\ntwo\r\n")
    server.script(call("edit", path="w.txt", old_string="two", new_string="2"))
    child = terminal("run", "go")
    child.expect_exact("> ")
    assert "   one\r\n  -two\r\n  +2\r\n" in child.before


def test_a_change_of_no_lines_has_no_counts(terminal, server, notes):
    move = "*** Begin Patch\n*** Update File: notes.txt\n*** Move to: n.txt\n*** End Patch"
    server.script(call("apply_patch", patch=move), "done")
    shown = ending(terminal("run", "--mode", "accept-edits", "go"))[1]
    assert "• apply_patch notes.txt → n.txt\r\ndone" in shown
