"""`"notify": true` brings desktop notifications. The program is a fake one."""

import json
import sys

import pytest

from tadka.policy import notifications
from tadka.policy.notifications import Notification, notification_for
from tadka_protocol.events import Answered, RunFinished, RunStarted
from tests.support.home import eventually, json_lines
from tests.support.model_server import Reply, call
from tests.support.overview import ask
from tests.support.raw import of_type

PROGRAM = "osascript" if sys.platform == "darwin" else "notify-send"
RECORDS = '#!/bin/sh\nprintf "%s\\n" "$DISPLAY,$ANTHROPIC_API_KEY" "$@" > $0.new; mv $0.new $0.got'


def install(path, script=RECORDS):
    path.parent.mkdir(exist_ok=True)
    path.write_text(script)
    path.chmod(0o755)
    return path


def shown(program):
    """Wait for the program to run, and return its environment and arguments."""
    eventually((got := program.with_suffix(".got")).exists)
    lines = got.read_text().splitlines()
    got.unlink()
    return lines


def wait_until_quiet(client):
    eventually(lambda: not client.request("daemon/status")["runs"])
    client.request("daemon/status")
    return [each["text"] for each in of_type(client.events, "info") if PROGRAM in each["text"]]


@pytest.fixture
def desktop(home, server):
    """Makes clients with a display, whose PATH begins with a folder."""
    home.path.mkdir()
    (home.path / "settings.json").write_text(json.dumps({"notify": True}))
    home.start()
    return lambda path: home.connect(server.env("anthropic") | {"PATH": path, "DISPLAY": ":7"})


@pytest.mark.skipif(sys.platform != "linux", reason="The arguments are notify-send's")
def test_a_question_and_a_failure_are_shown_as_text_on_the_clients_desktop(
    desktop, server, project, tmp_path
):
    program = install(tmp_path / "bin" / PROGRAM)
    client = desktop(f"{program.parent}:/usr/bin:/bin")
    asking = call("ask", question="-u <b>$(x)</b> & \\074\n\x1b")
    question = ask(client, server, project, asking, Reply(status=401), title="Fix it")
    body = r"-u &lt;b&gt;$(x)&lt;/b&gt; &amp; \\074 \\x1b"
    assert shown(program) == [":7,", "--app-name=Tadka", "--", "Tadka asks: Fix it", body]
    client.answer(question, None, text="Yes.")
    assert shown(program)[3] == "Tadka failed: Fix it"
    server.script("Quick.", Reply(status=401))
    client.run("again"), client.run("in a batch", unattended=True)
    assert (wait_until_quiet(client), program.with_suffix(".got").exists()) == ([], False)


@pytest.mark.parametrize(
    ("folder", "told"), [("project/bin", "is not on PATH"), ("bin", "exited with 3. No bus")]
)
def test_a_missing_or_failing_program_is_told_once(
    desktop, server, project, tmp_path, folder, told
):
    program = install(tmp_path / folder / PROGRAM, "#!/bin/sh\necho No bus >&2; exit 3")
    (client := desktop(str(program.parent))).new(project)
    server.script(Reply(status=401), Reply(status=401))
    client.run("one"), client.run("two")
    [text] = wait_until_quiet(client)
    assert told in text


@pytest.mark.slow
def test_the_doctor_names_a_missing_program(desktop, home, project):
    done = home.tadka("doctor", "--json", env={"PATH": "/nowhere"}, cwd=project)
    [finding] = [each for each in json_lines(done.stdout) if each["topic"] == "notify"]
    assert (finding["level"], f"{PROGRAM} is not on PATH" in finding["text"]) == ("problem", True)


@pytest.mark.parametrize(
    ("answered_at", "status", "is_due"),
    [(1, "completed", True), (90, "completed", False), (1, "cancelled", False)],
)
def test_an_ending_is_told_only_if_the_user_has_waited_for_it(answered_at, status, is_due):
    finished = RunFinished(seq=3, time=100, status=status, output_text="All\ndone.")
    history = [RunStarted(time=0), Answered(question_id="q", time=answered_at), finished]
    expected = Notification("Tadka is done: Go", "All done.") if is_due else None
    assert notification_for(finished, [*history, RunStarted(time=100)], "Go") == expected


def test_on_macos_the_text_is_no_part_of_the_script(monkeypatch, project, tmp_path):
    monkeypatch.setattr(notifications, "_IS_MACOS", True)
    program = install(tmp_path / "bin" / PROGRAM)
    texts = Notification('Tadka asks: "', '" & (do shell script "x")')
    assert notifications.show(texts, project, {"PATH": f"{program.parent}:/usr/bin:/bin"}) is None
    assert shown(program)[-3:] == ["end run", *texts]
