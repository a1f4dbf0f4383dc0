import base64

import pytest

from tests.providers.talk import PNG
from tests.support.model_server import call
from tests.support.raw import Refused


@pytest.fixture(autouse=True)
def _files(project, server):
    (project / "my file.txt").write_bytes("\ufeffun\r\ndeux é\r\ntrois".encode())
    (project / "shot.png").write_bytes(base64.b64decode(PNG.data))
    (project / ".env").write_text("SECRET")
    server.respond = lambda heard: "ok"


def test_a_file_its_lines_an_image_and_a_folder_go_with_a_prompt(client, server):
    files = [
        {"path": "my file.txt", "startLine": 2, "endLine": 3},
        {"path": "shot.png"},
        {"path": "."},
    ]
    client.run("Look.", attachments=[{"type": "file", **each} for each in files])
    sent = server.requests[0].messages[0]
    assert "<attached path='my file.txt'>\n2\tdeux é\n3\ttrois\n</attached>" in sent.text
    assert ("\nnotes.txt\n" in sent.text, sent.images) == (True, [PNG.data])
    assert client.call("session/get")["title"] == "Look."


@pytest.mark.parametrize(
    ("typed", "attached"),
    [
        ("Explain @notes.txt, and @notes.txt.", ["1\tThe answer is 42."]),
        ('See (@"my file.txt":2)', ["2\tdeux é\n[Lines 2-2 of 3. Continue with offset=3.]"]),
        (r"See @my\ file.txt:3, please", ["3\ttrois"]),
        ("Et @notes.txt\u202f?", ["1\tThe answer is 42."]),
        ("At @notes.txt:1:5", ["1\tThe answer is 42."]),
        ("In @notes.txt's text", ["1\tThe answer is 42."]),
        ("@notes.txt#L1-L9?", ["1\tThe answer is 42."]),
        ("Mail me@notes.txt, use @property, and `@notes.txt`", []),
    ],
)
def test_a_typed_path_is_attached(client, server, typed, attached):
    client.run(typed, typed=typed)
    parts = server.requests[0].prompt.split("<attached")[1:]
    assert [part.partition(">\n")[2].partition("\n</")[0] for part in parts] == attached


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("my docs/plan b.md", r"@my\ docs/plan\ b.md"),
        ("copy (1)", r"@copy\ \(1\)"),
        ("Shot 9.15.02\u202fAM.txt", "@Shot\\ 9.15.02\u202fAM.txt"),
        ("back\\slash", "@back\\slash"),
    ],
)
def test_a_path_that_was_dragged_into_a_terminal_is_attached(client, server, project, name, typed):
    (project / name).parent.mkdir(exist_ok=True)
    (project / name).write_text("found")
    client.run("Look.", typed=f"Look at {typed} now")
    assert "1\tfound" in server.requests[0].prompt


@pytest.mark.parametrize("query", ["", "café"])
def test_a_completed_name_attaches_whatever_its_spaces_and_accents(client, server, project, query):
    (project / "cafe\u0301\u00a09\u202fAM.txt").write_text("found")
    assert "café 9 AM.txt" in client.call("session/files", query=query)["paths"]
    client.run("Look.", typed='@"café 9 AM.txt" ')
    assert "1\tfound" in server.requests[0].prompt


def test_piped_text_attaches_nothing_and_an_attached_file_counts_as_read(tadka, server, project):
    server.script(call("edit", path="notes.txt", old_string="42", new_string="43"))
    done = tadka(
        "run", "--mode=bypass", "Fix @notes.txt", "--attach", "my file.txt:3", "-", input="@private"
    )
    assert ("SECRET" in server.requests[0].prompt, "3\ttrois" in server.requests[0].prompt) == (
        False,
        True,
    )
    assert ("• attached notes.txt" in done.stderr, "43" in (project / "notes.txt").read_text()) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"typed": "@private"}, "the deny rule"),
        ({"typed": "@link"}, "the deny rule"),
        ({"attachments": [{"type": "file", "path": "notes.tx"}]}, "notes.txt"),
        (
            {"attachments": [{"type": "file", "path": "notes.txt", "startLine": 9}]},
            "past the file's",
        ),
    ],
)
def test_what_cannot_be_attached_stops_the_prompt(client, server, project, params, words):
    (project / "link").symlink_to("private")
    (project / "private").touch()
    client.call("session/configure", deny=["read(private)"])
    with pytest.raises(Refused, match=f"nothing was sent.*{words}"):
        client.prompt("go", **params)
    assert server.requests == []


def test_the_model_can_read_an_image_itself(client, server):
    server.script(call("read", path="shot.png"))
    client.run("go")
    assert server.requests[1].messages[-1].images == [PNG.data]
