"""`make capture`: the manual's pictures of the terminal, the board, Neovim and VS Code.

The tools are real. The model is the scripted one. Name pictures to make only those.
"""

import io
import json
import re
import shlex
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect
from rich.console import Console
from rich.text import Text

from tests.support import cart, shop, vscode
from tests.support.bugfix import FILES, TEST
from tests.support.home import ROOT, Home
from tests.support.model_server import ModelServer, Reply, call
from tests.support.neovim import WITH_PLUGIN
from tests.support.tmux import Tmux

PROMPT = "The test fails. Fix it."


@contextmanager
def scene():
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        (project := Path(scratch, "stats").resolve()).mkdir()
        for name, text in FILES.items():
            (project / name).write_text(text)
        fix = {"old_string": "(len(values) - 1)", "new_string": "len(values)"}
        server.script(
            call("bash", command=TEST),
            call("read", path="mean.py"),
            Reply(
                "`mean` divides by **one too few**.", calls=[call("edit", path="mean.py", **fix)]
            ),
        )
        with Home(project.with_name("home")) as home:
            home.start()
            (home.path / "settings.json").write_text(
                json.dumps({"permissions": {"allow": ["bash"]}})
            )
            yield home.env | server.env("anthropic"), project


def save(tmux, name):
    console = Console(file=io.StringIO(), record=True, width=int(tmux.show("pane_width")))
    console.print(Text.from_ansi(tmux.run("capture-pane", "-p", "-e", "-N").rstrip()), no_wrap=True)
    picture = console.export_svg(title=name, unique_id="tadka")
    picture = re.sub(r"(?s)@font-face \{.*?\}", "", picture)  # It would fetch a font.
    (ROOT / f"docs/{name}.svg").write_text(re.sub(r"\n\s*", "\n", picture))


def terminal():
    with scene() as (env, project), Tmux(env, project, 80, 40) as tmux:
        tmux.enter("tadka")
        tmux.wait("Ask anything")
        tmux.enter(PROMPT)
        tmux.wait("Deny, and say why")
        save(tmux, "terminal")


def review_in_terminal():
    with scene() as (env, project), Tmux(env, project, 80, 16) as tmux:
        tmux.enter(shlex.join(["tadka", "--mode", "accept-edits", PROMPT]))
        tmux.wait("Review with /changes")
        tmux.enter("/changes")
        tmux.wait("hunk 1/1")
        time.sleep(1)  # Earlier keys count as typed ahead.
        tmux.enter("cWhat if there are no values?")
        tmux.wait("1 comment")
        save(tmux, "review-terminal")


def neovim():
    with scene() as (env, project), Tmux(env, project, 120, 26) as tmux:
        tmux.enter(shlex.join([*WITH_PLUGIN, "-c", "set termguicolors", "mean.py"]))
        tmux.wait("def mean")
        tmux.enter(":Tadka")
        tmux.wait("sends")
        tmux.enter(PROMPT)
        tmux.wait("<CR> answers")
        save(tmux, "neovim")


def review_neovim():
    """A review of three hunks in two files, with a comment on the first."""
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        (project := Path(scratch, "stats").resolve()).mkdir()
        median = "\n\ndef median(values):\n    ordered = sorted(values)\n    print(ordered)\n"
        old = FILES["mean.py"] + median + "    return ordered[len(ordered) // 2]\n"
        (project / "mean.py").write_text(old)
        new = old.replace("(len(values) - 1)", "len(values)").replace("    print(ordered)\n", "")
        notes = call("write", path="news.md", content="`mean` no longer divides by one too few.\n")
        fix = call("write", path="mean.py", content=new)
        server.script(call("read", path="mean.py"), Reply(calls=[fix, notes]), "It is fixed.")
        with Home(project.with_name("home")) as home:
            home.start()
            with Tmux(home.env | server.env("anthropic"), project, 90, 18) as tmux:
                setup = "lua require('tadka').setup({session = {mode = 'accept-edits'}})"
                options = ["-c", "set termguicolors number", "-c", setup]
                tmux.enter(shlex.join([*WITH_PLUGIN, *options, "mean.py"]))
                tmux.wait("def mean")
                tmux.enter(f":Tadka {PROMPT}")
                tmux.wait("It is fixed.")
                tmux.enter(":Tadka toggle")
                tmux.enter(":Tadka changes")
                tmux.wait("gy keep")
                tmux.enter("glWhat if there are no values? Raise a ValueError that says so.")
                tmux.wait("┃ What if")
                save(tmux, "review-neovim")


def vs_code():
    plain = {"breadcrumbs.enabled": False, "diffEditor.renderSideBySide": False}
    with (
        scene() as (env, project),
        vscode.code(vscode.package(), env, project, project.with_name("code"), **plain) as code,
    ):
        expect(code.status).to_be_visible()
        code.open("mean.py")
        code.command("Tadka: Open Chat")
        code.say(PROMPT)
        expect(code.page.locator(".line-insert").first).to_be_visible()
        code.page.wait_for_timeout(2000)  # For the colours.
        code.page.screenshot(path=ROOT / "docs/vscode.png")


def review_vs_code():
    plain = {"breadcrumbs.enabled": False, "git.enabled": False, "comments.openView": "never"}
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        cart.make_cart(project := Path(scratch, "store").resolve())
        with Home(project.with_name("home")) as home:
            home.start()
            client = home.connect(server.env("anthropic"))
            client.new(project, mode="bypass")
            server.script(*cart.adding_tax())
            client.run(cart.PROMPT)
            client.call("session/comment", path="shop/cart.py", startLine=19, text="Add a test.")
            data = project.with_name("code")
            with vscode.code(vscode.package(), home.env, project, data, **plain) as code:
                expect(code.status).to_be_visible()
                code.command("Tadka: Show Board")
                code.act_on(cart.PROMPT, "Review Changes")
                expect(code.page.locator(".tab.active")).to_contain_text("manual.txt")
                code.command("View: Toggle Panel Visibility")
                code.open("cart.py")
                expect(code.page.locator(".codelens-decoration")).to_have_count(3)
                code.page.wait_for_timeout(2000)  # For the colours.
                code.page.screenshot(path=ROOT / "docs/review-vscode.png")


def board():
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        project = shop.make_shop(Path(scratch, "shop"))
        with Home(project.with_name("home")) as home:
            home.start()
            shop.start_sessions(home, server, project)
            with Tmux(home.env, project, 124, 13) as tmux:
                tmux.enter("tadka board")
                tmux.wait(shop.RUNNING_STEP)
                save(tmux, "board")


PICTURES = {
    "terminal": terminal,
    "review-terminal": review_in_terminal,
    "board": board,
    "neovim": neovim,
    "review-neovim": review_neovim,
    "review-vscode": review_vs_code,
    "vscode": vs_code,
}
for name in sys.argv[1:] or PICTURES:
    PICTURES[name]()
