"""What the terminal shows of a question."""

import pytest

from tadka.tools.diff import titled_diff
from tadka_clients.terminal.question import Question
from tests.support.questions import scripted_questions


def test_the_command_that_wants_a_host_is_shown_as_it_was_written():
    event = {
        "questionId": "que_1",
        "kind": "permission",
        "tool": "network",
        "title": "Connect to example.org:443",
        "args": {"host": "example.org:443", "command": 'curl "https://example.org"'},
        "options": [{"id": "once", "label": "Allow once"}],
    }
    lines = Question(event, has_draft=False).body(80, "/")
    shown = ["".join(text for _, text in line) for line in lines]
    assert shown == ["┃ Connect to example.org:443", '┃ $ curl "https://example.org"']


def test_each_file_of_a_patch_is_shown_under_its_name():
    diff = titled_diff("a", "b", b"x\n", b"x\n", 99) + titled_diff("c", "c", b"y\n", None, 99)
    event = {"questionId": "que_1", "kind": "permission", "title": "apply_patch a, b, c"}
    lines = Question(event | {"diff": diff, "options": []}, has_draft=False).body(80, "/")
    shown = ["".join(text for _, text in line) for line in lines]
    assert shown[-3:] == ["┃ a → b", "┃ c (deleted)", "┃      1 -y"]


@pytest.mark.slow
def test_a_question_shows_all_that_is_needed_to_judge_it(connect, server, project):
    with scripted_questions(server, project) as questions:
        client, shown = connect(), []
        client.new(project, mode="auto")
        run_id = client.prompt("go")
        for _ in questions.facts:
            event = client.next("question")
            lines = Question(event, has_draft=False).body(500, str(project))
            shown.append("\n".join("".join(text for _, text in line) for line in lines))
            client.answer(event)
        client.wait(run_id)
        questions.check(shown)
