"""`--until`, in `tadka run` and the REPL."""

from tests.support.model_server import call

CHECK = "test -e tests/made || { echo missing; false; }"


def test_run_shows_each_check_and_says_that_tests_were_changed(tadka, server):
    server.script("Done.", call("write", path="tests/made", content="x\n"), "Really.")
    done = tadka("run", "--mode", "accept-edits", "--until", CHECK, "Go.")
    assert (done.returncode, done.stdout) == (0, "Really.\n")
    assert done.stderr.splitlines() == [
        f"• check {CHECK}",
        "  │ missing",
        "The check failed (exit code 1).",
        "• write tests/made",
        "  +1 -0",
        f"• check {CHECK}",
        "The check passed. This session changed tests, or files that the check names: tests/made.",
        "Changed 1 file: tests/made (new).",
    ]


def test_the_exit_status_tells_a_check_that_fails_from_one_that_cannot_run(tadka, server):
    server.script(*["Done."] * 5)
    assert tadka("run", "--until", "false", "Go.").returncode == 3
    assert tadka("run", "--until", "./nothing", "Go.").returncode == 1
    assert tadka("run", "--until", " ", "Go.").returncode == 2


def test_in_the_repl_the_check_is_the_sessions(tadka, server):
    server.script("One.", "Two.", "Three.")
    done = tadka("repl", "--until", "true", input="one\ntwo\n/until off\nthree\n")
    assert done.stderr.count("The check passed.") == 2
