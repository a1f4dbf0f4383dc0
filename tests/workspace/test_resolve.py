"""Where paths lead."""

import pytest

from tadka.kernel.errors import ToolError
from tadka.workspace import LocalWorkspace


@pytest.fixture
def workspace(tmp_path):
    for folder in ("project", "outside/inner"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "project/link").symlink_to("../outside/inner")
    (tmp_path / "project/dangling").symlink_to("../outside/new")
    (tmp_path / "project/loop").symlink_to("loop")
    return LocalWorkspace(tmp_path / "project", {"HOME": str(tmp_path / "home")})


@pytest.mark.parametrize(
    ("path", "real"),
    [
        ("a/../b", "project/b"),
        ("link/../y", "outside/y"),
        ("missing/../link/y", "outside/inner/y"),
        ("dangling", "outside/new"),
        ("~", "home"),
        ("~/notes", "home/notes"),
        ("~$draft.docx", "project/~$draft.docx"),
    ],
)
def test_a_path_resolves_to_where_it_really_leads(workspace, tmp_path, path, real):
    assert workspace.resolve(path) == tmp_path / real


@pytest.mark.parametrize(
    "path", ["loop", "loop/x", "loop/../link/y", "a\0b", "\ud800", "x" * 5000], ids=range(6)
)
def test_an_impossible_path_is_an_error_for_the_model(workspace, path):
    with pytest.raises(ToolError, match="not usable"):
        workspace.resolve(path)


def test_a_loop_never_hides_a_link_from_the_gate(workspace, tmp_path):
    # Python's versions differ on whether such a path can be resolved at all.
    try:
        outcome = workspace.resolve("missing/../loop/../link/y")
    except ToolError:
        outcome = "refused"
    assert outcome in ("refused", tmp_path / "outside/inner/y")


def test_a_tilde_without_a_home_is_refused(tmp_path):
    with pytest.raises(ToolError, match="HOME"):
        LocalWorkspace(tmp_path, {}).resolve("~/x")
