"""Each kind of search sees an editor's unsaved text in place of the file."""

import pytest

from tests.support.model_server import call


@pytest.mark.slow
def test_every_kind_of_search_sees_what_is_unsaved(editor_of, server, project):
    editor = editor_of(protocol=1)
    editor.client.new(project)
    (project / ".gitignore").write_text("plans/\n")
    (project / "plans").mkdir()
    for name in ("a.txt", "b.txt", "plans/c.md"):
        (project / name).write_text("tea on disk\n")
    for name in ("a.txt", "plans/c.md"):
        editor.open(project / name, "tea on disk\n")
        editor.type(project / name, f"green\ntea\n{'x' * 999} more tea\n")
    searches = [
        {"pattern": "tea", "output": "count"},
        {"pattern": "disk", "output": "files"},
        {"pattern": "green", "context": 1},
        {"pattern": r"green\ntea", "glob": "plans/*.md"},
        {"pattern": "more"},
        {"pattern": "GREEN"},
    ]
    server.script([call("search", **each) for each in searches], "Done.")
    editor.client.run("go")
    assert [result.text for result in server.requests[1].results] == [
        "a.txt:2\nb.txt:1\n[3 in all.]",
        "b.txt",
        "a.txt:1:green\na.txt-2-tea",
        "plans/c.md:1:green\nplans/c.md:2:tea",
        f"a.txt:3:[...]{'x' * 99} more tea",
        'No matches. It matches in other case: call search(pattern="GREEN", ignore_case=true).',
    ]
