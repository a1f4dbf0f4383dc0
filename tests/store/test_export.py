import asyncio
import base64
import json

import pytest

from tadka import Agent, Runner, TadkaError
from tadka.store import SqliteStore, export, markdown
from tadka.testing import FakeModel, tool_call
from tadka_protocol.events import UnknownEvent
from tadka_protocol.messages import Image

PIXELS = base64.b64encode(b"\x89PNG pixels").decode()


@pytest.fixture
def stores(tmp_path):
    with SqliteStore(tmp_path / "a.db") as first, SqliteStore(tmp_path / "b.db") as second:
        yield first, second


@pytest.fixture
def state(stores):
    def shoot():
        return Image(media_type="image/png", data=PIXELS)

    def fence():
        return "```\n# not a heading"

    model = FakeModel([[tool_call("shoot"), tool_call("fence")], "line\u2028break é\n```py\nopen"])
    runner = Runner(Agent(model, tools=[shoot, fence]), store=stores[0])
    asyncio.run(runner.run("Look at <b>this</b>"))
    later = UnknownEvent(type="teleported", session_id=runner.state.session_id, where="Mars")
    later.seq = runner.state.last_seq + 1
    stores[0].append(later.session_id, [later], {})
    return stores[0].load(later.session_id)


@pytest.fixture
def folder(stores, state, tmp_path):
    export.write(
        state.history, state.config, stores[0].artifacts(state.session_id), tmp_path / "out"
    )
    return tmp_path / "out"


def change(path, edit):
    path.write_bytes(edit(path.read_bytes()))


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\n\n"),
        lambda data: data.rstrip(),
    ],
    ids=["clean", "windows", "blank lines", "no last newline"],
)
def test_an_export_comes_back_without_loss(stores, state, folder, saved):
    for name in ("transcript.jsonl", "meta.json"):
        change(folder / name, saved)
    assert export.read(stores[1], folder, ()) == (state.session_id, [])
    assert stores[1].events(state.session_id) == state.history
    assert stores[1].artifacts(state.session_id) == stores[0].artifacts(state.session_id) != {}
    assert stores[1].sessions(query="look")[0].session_id == state.session_id


async def test_an_imported_image_reaches_the_model_again(stores, state, folder):
    export.read(stores[1], folder, ())
    model = FakeModel(["again"])
    await Runner(Agent(model), state=stores[1].load(state.session_id), store=stores[1]).run("go")
    assert model.requests[0].messages[2].content[0].content[-1].data == PIXELS


def test_an_id_that_is_taken_gives_a_new_session(stores, state, folder):
    session_id, _ = export.read(stores[0], folder, ())
    assert session_id != state.session_id
    assert stores[0].load(session_id).answer == state.answer


def test_a_torn_last_line_loses_only_that_line(stores, state, folder):
    whole = (folder / "transcript.jsonl").read_bytes()
    torn_at = whole.index("é".encode()) + 1
    (folder / "transcript.jsonl").write_bytes(whole[:torn_at])
    session_id, (warning, _) = export.read(stores[1], folder, ())
    kept = whole[:torn_at].count(b"\n")
    assert f"line {kept + 1}: the last line is torn" in warning
    assert stores[1].events(session_id)[:kept] == state.history[:kept]


@pytest.mark.parametrize(
    ("name", "edit", "words"),
    [
        ("transcript.jsonl", lambda data: data.replace(b"}\n", b"\n", 1), "line 1: Invalid JSON"),
        ("transcript.jsonl", lambda data: data.partition(b"\n")[2], "event 1 should be here"),
        ("transcript.jsonl", lambda data: b"", "must begin with"),
        ("meta.json", lambda data: data.replace(b'"format": 1', b'"format": 9'), "Upgrade Tadka"),
        ("meta.json", lambda data: data[:9], "is damaged"),
    ],
)
def test_a_damaged_export_imports_nothing(stores, folder, name, edit, words):
    change(folder / name, edit)
    with pytest.raises(TadkaError, match=words):
        export.read(stores[1], folder, ())
    assert stores[1].sessions() == []


def test_an_artifacts_name_cannot_leave_the_folder(stores, folder):
    meta = json.loads((folder / "meta.json").read_text())
    (folder / "meta.json").write_text(json.dumps(meta | {"artifacts": {"../meta.json": "x"}}))
    session_id, warnings = export.read(stores[1], folder, ())
    assert (stores[1].artifacts(session_id), len(warnings)) == ({}, 1)


def test_an_export_overwrites_nothing(stores, state, folder):
    with pytest.raises(TadkaError, match="is in the way"):
        export.write(state.history, state.config, stores[0].artifacts(state.session_id), folder)


def test_in_markdown_no_text_swallows_what_follows(state):
    text = markdown.render(state.history, state.config)
    assert text.startswith("# Look at \\<b>this\\</b>\n")
    assert "\n````\n```\n# not a heading\n````\n" in text
    assert text.endswith("```py\nopen\n```\n")
