"""`make capture`: the README's picture, from the terminal client in tmux.

The tools are real. The model is the scripted one.
"""

import io
import re
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tests.support.bugfix import FILES, TEST
from tests.support.home import ROOT, Home
from tests.support.model_server import ModelServer, Reply, call
from tests.support.tmux import Tmux

with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
    (project := Path(scratch, "stats").resolve()).mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)
    edit = call("edit", path="mean.py", old_string="(len(values) - 1)", new_string="len(values)")
    server.script(
        call("bash", command=TEST),
        call("read", path="mean.py"),
        Reply("`mean` divides by **one too few**.", calls=[edit]),
    )
    with (
        Home(project.with_name("home")) as home,
        Tmux(home.env | server.env("anthropic"), project, 80, 40) as tmux,
    ):
        home.start()
        tmux.enter("tadka --allow bash")
        tmux.wait("Ask anything")
        tmux.enter("The test fails. Fix it.")
        tmux.wait("Deny, and say why")
        shown = tmux.run("capture-pane", "-p", "-e").rstrip()

console = Console(file=io.StringIO(), record=True, width=80)
console.print(Text.from_ansi(shown))
picture = console.export_svg(title="tadka", unique_id="tadka")
picture = re.sub(r"(?s)@font-face \{.*?\}", "", picture)  # It would fetch a font.
(ROOT / "docs/terminal.svg").write_text(re.sub(r"\n\s*", "\n", picture))
