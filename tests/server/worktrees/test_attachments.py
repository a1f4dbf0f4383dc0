"""What the model gets when the user attaches their checkout's file to a worktree's session."""

import pytest

from tests.support.editor import Editor
from tests.support.model_server import call
from tests.support.worktrees import commit, start_in_worktree

pytestmark = pytest.mark.slow

DIFFERS = "In your worktree, notes.txt differs or is missing."


@pytest.fixture
def folder(client, repository):
    return start_in_worktree(client, repository, mode="accept-edits")


@pytest.fixture
def sent(client, server):
    def sent(text="go", **params):
        server.script("Seen.")
        client.run(text, **params)
        return server.requests[-1].prompt

    return sent


def test_an_unchanged_file_is_the_worktrees_and_can_be_edited_at_once(
    client, server, folder, notes
):
    server.script(call("edit", path="notes.txt", old_string="42", new_string="43"), "Done.")
    client.run("go", attachments=[{"type": "file", "path": str(notes)}])
    prompt = server.requests[0].prompt
    assert prompt.endswith("<attached path='notes.txt'>\n1\tThe answer is 42.\n</attached>")
    assert ("43" in (folder / "notes.txt").read_text(), "42" in notes.read_text()) == (True, True)


def test_a_selection_that_differs_is_the_users_text_under_the_worktrees_name(
    shared, folder, notes, sent
):
    editor = Editor(shared.connect(initialize=False), notes.parent)
    editor.open(notes)
    editor.type(notes, "The answer is 42.\nunsaved\n")
    editor.client.request("session/list", {"limit": 1})
    prompt = sent(viewing={"path": str(notes), "startLine": 2, "endLine": 2})
    assert "<attached path='notes.txt'>\n2\tunsaved" in prompt
    assert (DIFFERS in prompt, str(notes) in prompt) == (True, False)
    assert "has notes.txt open, at line 2" in sent(viewing={"path": str(notes), "startLine": 2})


def test_a_file_that_the_worktree_lacks_is_still_attached(folder, notes, sent):
    (folder / "notes.txt").unlink()
    prompt = sent(attachments=[{"type": "file", "path": str(notes)}])
    assert ("1\tThe answer is 42." in prompt, DIFFERS in prompt) == (True, True)


def test_a_file_above_the_sessions_folder_is_the_worktrees_too(client, repository, notes, sent):
    commit(repository, "More", {"src/a.txt": "a\n"})
    folder = start_in_worktree(client, repository / "src")
    prompt = sent(attachments=[{"type": "file", "path": str(notes)}])
    assert f"<attached path='{folder.parent}/notes.txt'>" in prompt


@pytest.mark.parametrize("is_link", [False, True])
def test_a_selection_in_a_secret_stays_out(folder, repository, sent, is_link):
    (repository / ".env").write_text("KEY=saffron\n")
    if is_link:
        (folder / ".env").symlink_to("notes.txt")
    viewing = {"path": str(repository / ".env"), "startLine": 1, "endLine": 1}
    assert "saffron" not in sent(viewing=viewing)


def test_a_path_of_the_checkout_in_the_words_brings_a_note(folder, notes, sent):
    assert f"Work on the same paths under {folder}, your worktree." in sent(f"Fix {notes}")
