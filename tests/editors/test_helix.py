"""Real Helix, with no plugin and the settings that the manual gives."""

import re

import pytest

from tests.support.home import ROOT, eventually
from tests.support.model_server import call
from tests.support.programs import needs
from tests.support.tmux import Tmux


@pytest.mark.slow
def test_a_code_action_is_approved_by_another_and_changes_the_buffer(shared, server, project):
    needs("hx")
    [settings] = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs/editors.md").read_text())
    (config := project.with_name("config") / "helix").mkdir(parents=True)
    (config / "languages.toml").write_text(settings)
    (source := project / "a.py").write_text("# double the number\nx = 'é😀' * 21\n")
    server.script(call("edit", path="a.py", old_string="21", new_string="42"), "Doubled.")
    env = shared.env | server.env("anthropic") | {"XDG_CONFIG_HOME": str(config.parent)}
    with Tmux(env, project, 120) as t:

        def choose(words):
            def is_offered():
                t.keys("Escape")
                t.wait("Tadka: explain", gone=True)
                t.keys("Space", "a")
                try:
                    return t.wait("Tadka: explain", seconds=2)
                except AssertionError:  # The server has yet to start.
                    return None

            rows = [row for row in eventually(is_offered).split("\n")[:-2] if "Tadka: " in row]
            t.keys(*["Down"] * next(n for n, row in enumerate(rows) if words in row), "Enter")

        t.enter("hx a.py")
        t.wait("NOR")
        choose("do what this comment says")
        t.wait("answer with a code action: edit a.py")
        choose("Allow once")
        assert "* 42" in t.wait("Doubled.")
        t.enter(":w")
        eventually(lambda: source.read_text() == "# double the number\nx = 'é😀' * 42\n")
