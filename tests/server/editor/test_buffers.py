"""Unsaved buffers, saving and diagnostics, through the daemon."""

import pytest

from tests.support.changes import patch
from tests.support.model_server import call
from tests.support.raw import Refused, of_type, said

READ = call("read", path="notes.txt")
EDIT = call("edit", path="notes.txt", old_string="tea", new_string="coffee")
CAT = call("bash", command="cat notes.txt")


@pytest.fixture
def editor(editor_of, project, notes):
    editor = editor_of(protocol=1)
    editor.open(notes)
    editor.client.new(project, mode="bypass")
    return editor


@pytest.fixture
def results(editor, server):
    def results(*calls, **options):
        server.script(*calls, "Done.")
        before = len(editor.client.events)
        assert editor.client.run("go", **options)["status"] == "completed"
        return [said(each) for each in of_type(editor.client.events[before:], "toolFinished")]

    return results


def test_every_session_reads_and_searches_what_is_unsaved(editor, client, server, project, notes):
    (project / ".gitignore").write_text("ignored.txt\n")
    (project / "ignored.txt").write_text("")
    (project / "other.txt").write_text("tea on disk\n")
    editor.type(notes, "\nunsaved tea\n")
    for name in ("ignored.txt", "new.txt", "new.md"):
        editor.open(project / name, "more tea\n")
    patterns = [{"pattern": "tea|42", "glob": "*.txt"}, {"pattern": "tea", "path": "notes.txt"}]
    server.script([READ, *(call("search", **each) for each in patterns)], "Done.")
    client.run("go")
    assert [result.text for result in server.requests[1].results] == [
        "1\t\n2\tunsaved tea",
        "new.txt:1:more tea\nnotes.txt:2:unsaved tea\nother.txt:1:tea on disk",
        "notes.txt:2:unsaved tea",
    ]


@pytest.mark.parametrize("typed", [[], ["x", "The answer is 42.\n"]], ids=["untouched", "undone"])
def test_a_clean_buffer_never_hides_a_change_on_disk(editor, results, notes, typed):
    results(READ)
    for text in typed:
        editor.type(notes, text)
    notes.write_text("second\n")
    assert results(READ) == ["1\tsecond"]
    editor.type(notes, "second\n")  # The editor reloads.
    results(call("find", pattern="*"))
    notes.write_text("third\n")
    assert results(READ) == ["1\tthird"]


@pytest.mark.slow
@pytest.mark.parametrize("saved", [b"\xef\xbb\xbftea\r\n", b"tea", b"tea\n#\xe9\n"])
def test_what_an_editor_hides_or_adds_is_no_change(editor, results, notes, saved):
    notes.write_bytes(saved)
    editor.open(notes, "tea\n" + "#é\n" * (b"#" in saved))
    results(READ, EDIT)
    assert notes.read_bytes() == saved.replace(b"tea", b"coffee")
    assert "editor/reload" in [message.get("method") for message in editor.client.messages]


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_edit_goes_to_the_buffer(editor_of, server, project, notes, encoding, ending):
    editor = editor_of(protocol=1, encoding=encoding)
    editor.open(notes, f"one{ending}é😀 tea")
    editor.client.new(project, mode="accept-edits")
    again = call("edit", path="notes.txt", old_string="one", new_string="one\ntwo")
    server.script(READ, EDIT, again, "Done.")
    editor.client.run("go")
    assert editor.texts[notes.as_uri()] == f"one{ending}two{ending}é😀 coffee"
    assert notes.read_text() == "The answer is 42.\n"
    assert "not saved" in server.requests[2].results[-1].text


@pytest.mark.slow
@pytest.mark.parametrize("claim", [{"applied": False}, {"applied": True}, None])
def test_what_is_typed_meanwhile_is_never_lost(editor, results, notes, claim):
    editor.type(notes, "tea\n")
    editor.serve["workspace/applyEdit"] = lambda _: editor.type(notes, "tea, typed\n") or claim
    assert "Read it again" in results(READ, EDIT)[1]
    assert results(READ) == ["1\ttea, typed"]


def test_a_buffer_goes_with_its_editor(editor_of, results, notes):
    other = editor_of()
    other.open(notes, "theirs\n")
    assert results(READ) == ["1\ttheirs"]
    other.client.notify("exit")
    other.client.drain()
    assert results(READ) == ["1\tThe answer is 42."]


@pytest.mark.slow
@pytest.mark.parametrize(("option", "seen"), [("save", "coffee\n["), ("skip", "disk is older")])
def test_a_command_offers_once_to_save_the_agents_edits(editor, server, notes, option, seen):
    editor.type(notes, "tea\n")
    server.script(READ, EDIT, CAT, CAT, "Done.")
    run_id = editor.client.prompt("go")
    question = editor.client.next("question")
    assert question["title"] == "Save notes.txt before the command?"
    editor.client.answer(question, option)
    editor.client.wait(run_id)
    assert all(seen in result.text for result in server.requests[-1].results[-2:])


def test_a_check_offers_to_save_the_agents_edits_too(editor, server, notes):
    editor.type(notes, "tea\n")
    server.script(READ, EDIT, "Done.")
    run_id = editor.client.prompt("go", until="grep coffee notes.txt")
    editor.client.answer(editor.client.next("question"), "save")
    assert editor.client.wait(run_id)["check"]["passed"]


def test_unattended_the_model_is_told_that_the_disk_is_older(editor, results, notes):
    editor.type(notes, "tea\n")
    assert (
        "older than the editor's unsaved notes.txt" in results(READ, EDIT, CAT, unattended=True)[2]
    )


@pytest.mark.parametrize("saves", [False, True])
@pytest.mark.slow
def test_undo_takes_back_the_agents_edit_and_keeps_what_was_typed(editor, results, notes, saves):
    editor.type(notes, "typed tea\n")
    results(READ, EDIT)
    assert "+typed coffee" in editor.client.command("diff")["text"]
    if saves:
        editor.save({"uri": notes.as_uri()})
    assert "Restored: notes.txt" in editor.client.command("undo")["text"]
    assert (notes.read_text() if saves else editor.texts[notes.as_uri()]) == "typed tea\n"


def test_a_proposal_is_whole_and_can_be_amended(editor, server, project, notes):
    editor.type(notes, "first\r\ntea\r\n")
    editor.client.new(project)
    server.script(READ, EDIT, "Done.")
    run_id = editor.client.prompt("go")
    question = editor.client.next("question")
    proposal = editor.client.call("session/proposal", questionId=question["questionId"])
    assert proposal == {"path": str(notes), "before": "first\ntea\n", "after": "first\ncoffee\n"}
    editor.client.answer(question, content="first\ncocoa\n")
    editor.client.wait(run_id)
    assert editor.texts[notes.as_uri()] == "first\r\ncocoa\r\n"


def test_a_proposal_is_refused_once_its_file_has_changed(editor, server, project, notes):
    editor.type(notes, "tea\n")
    editor.client.new(project)
    server.script(READ, EDIT)
    editor.client.prompt("go")
    question = editor.client.next("question")
    editor.type(notes, "green tea\n")
    with pytest.raises(Refused, match="changed since"):
        editor.client.call("session/proposal", questionId=question["questionId"])


def test_only_new_errors_follow_an_edit(editor, results, notes):
    editor.type(notes, "tea\n")
    editor.diagnose(notes, "old fault")

    def apply(params):
        reply = editor.apply(params)
        editor.diagnose(notes, "no such name: coffee", "old fault")
        return reply

    editor.serve["workspace/applyEdit"] = apply
    _, edit, listed = results(READ, EDIT, call("diagnostics"))
    assert edit.endswith("since your edit:\nnotes.txt:1: error: no such name: coffee")
    assert listed.endswith("\nnotes.txt:2: error: old fault")


def test_what_the_gate_hides_stays_hidden(editor, server, project):
    editor.open(secret := project / "secret.txt", "hush tea\n")
    editor.diagnose(secret, "hush")
    editor.client.new(project, deny=["read(secret.txt)"], allow=["bash"])
    server.script([call("diagnostics"), call("search", pattern="tea")], CAT, "Done.")
    editor.client.run("go", viewing={"path": str(secret), "startLine": 1, "endLine": 1})
    assert b"hush" not in server.requests[-1].raw


@pytest.mark.parametrize(
    ("lines", "told"),
    [({"startLine": 2}, "notes.txt open, at line 2"), ({"startLine": 2, "endLine": 2}, "2\ttwo")],
)
def test_the_model_is_told_what_the_user_looks_at(editor, results, server, notes, lines, told):
    editor.type(notes, "one\ntwo\n")
    results(viewing={"path": str(notes), **lines})
    assert told in server.requests[0].prompt


def test_a_change_on_both_sides_is_told_and_never_offered_for_saving(editor, results, notes):
    editor.type(notes, "tea\n")
    pull = call("bash", command="echo pulled >> notes.txt")
    pulled, read, _, cat = results(pull, READ, EDIT, CAT)
    assert all("changed on disk and also" in each for each in (pulled, read, cat))
    assert "older" not in cat


def test_a_buffer_that_was_never_edited_hides_nothing_after_a_reconnection(editor, results, notes):
    document = {"uri": notes.as_uri(), "languageId": "text", "version": 0, "text": "stale\n"}
    editor.client.notify("textDocument/didOpen", {"textDocument": document})
    assert results(READ) == ["1\tThe answer is 42."]


def test_an_amendment_reaches_the_model_when_its_file_has_changed(editor, server, project, notes):
    editor.type(notes, "tea\n")
    editor.client.new(project)
    server.script(READ, EDIT, "Done.")
    run_id = editor.client.prompt("go")
    question = editor.client.next("question")
    editor.type(notes, "green tea\n")
    editor.client.answer(question, content="cocoa\n")
    editor.client.wait(run_id)
    assert server.requests[2].results[1].text.endswith("version:\ncocoa\n")


def test_a_patch_changes_an_unsaved_buffer_and_never_deletes_one(editor, results, project, notes):
    editor.type(notes, "tea\n")
    update = "*** Update File: notes.txt", "-tea", "+coffee"
    delete = patch("*** Delete File: notes.txt")
    _, refused, read = results(patch("*** Add File: new", *update), delete, READ)
    assert "has unsaved changes" in refused
    assert (read, notes.read_text()) == ("1\tcoffee", "The answer is 42.\n")
    assert (project / "new").exists()
