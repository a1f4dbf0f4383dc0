"""From nothing to a first answer in Neovim: installing the plugin, and finding a model."""

import json
import re
import shutil
import subprocess

import pytest

from tests.server.sessions import test_no_model
from tests.support.home import NO_OLLAMA, ROOT, TADKA, Home
from tests.support.model_server import Reply
from tests.support.neovim import Neovim
from tests.support.programs import needs
from tests.support.worktrees import make_repository

pytestmark = pytest.mark.slow
bare = test_no_model.bare

HINT = "require('tadka.chat').hint()"
TRY_IT = """
vim.cmd("help tadka-setup")
local help = vim.fs.basename(vim.fn.bufname())
vim.cmd("checkhealth tadka")
vim.wait(20000, function() return vim.fn.search("OK Tadka", "nw") > 0 end)
local is_healthy = vim.fn.search("OK Tadka", "nw") > 0
vim.cmd("Tadka")
io.write(vim.json.encode({ help, is_healthy, vim.fn.bufname(), vim.v.errmsg }))
"""


def test_the_manuals_lines_for_vim_pack_install_it_from_a_git_url(shared, tmp_path):
    with Neovim(shared.env, tmp_path) as nvim:
        if not nvim.lua("return vim.pack ~= nil"):
            pytest.skip("This Neovim has no `vim.pack`.")
    shutil.copytree(ROOT / "editors/nvim", tmp_path / "tadka/editors/nvim")
    url = make_repository(tmp_path / "tadka").as_uri()
    lines = re.search(r"(?s)```lua\n(vim\.pack.*?)```", (ROOT / "docs/editors.md").read_text())[1]
    (config := tmp_path / ".config/nvim").mkdir(parents=True)
    (config / "init.lua").write_text(lines.replace("URL", url))
    (tmp_path / "try.lua").write_text(TRY_IT)
    agree = "lua vim.fn.confirm = function() return 1 end"
    for _ in ("the start that installs it", "a later one"):
        done = subprocess.run(
            ["nvim", "--headless", "--cmd", agree, "-S", tmp_path / "try.lua", "-c", "qall!"],
            env=shared.env | {"HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.stdout == '["tadka.txt",true,"tadka://input",""]', done.stderr


def test_the_help_has_its_tags_since_no_plugin_manager_makes_them_in_a_subfolder():
    doc = ROOT / "editors/nvim/doc"
    tags = [line.split("\t")[0] for line in (doc / "tags").read_text().splitlines()]
    defined = re.findall(r"(?<!\S)\*([^\s*]+)\*(?!\S)", (doc / "tadka.txt").read_text())
    assert sorted(tags) == sorted(defined)


def test_a_neovim_with_no_shell_variables_finds_the_command_and_asks_for_a_key(
    server, project, tmp_path
):
    needs("nvim")
    for link, target in {".local/bin/tadka": TADKA, "bin/nvim": shutil.which("nvim")}.items():
        (tmp_path / link).parent.mkdir(parents=True)
        (tmp_path / link).symlink_to(target)
    urls = {"anthropic": server.base_url("anthropic"), "ollama": f"http://{NO_OLLAMA}"}
    providers = {name: {"baseUrl": url} for name, url in urls.items()}
    desktop = {"HOME": str(tmp_path), "PATH": f"{tmp_path}/bin:/usr/bin:/bin"}
    with Home(tmp_path.resolve() / ".tadka") as home, Neovim(desktop, project) as nvim:
        home.path.mkdir(mode=0o700)
        settings = {"provider": "anthropic", "providers": providers}
        (home.path / "settings.json").write_text(json.dumps(settings))
        nvim.keys(":Tadka<CR>Say hello.<CR>")
        nvim.until(f"{HINT} == '<CR> sets up a model'")
        server.script("Hello.")
        nvim.lua("pick = 'Enter an Anthropic'")
        nvim.keys("<CR>")
        nvim.until("vim.fn.getcmdprompt() == 'Anthropic API key: '")
        nvim.keys(f"{server.key}<CR>")
        assert nvim.wait("Hello.").count("Say hello.") == 1
        assert "Say hello." in server.requests[-1].prompt
        assert nvim.lua("return vim.env.ANTHROPIC_API_KEY") is None


def test_with_no_model_commands_work_and_the_settings_lead_to_an_answer(bare, server, project):
    with Neovim(bare.env, project) as nvim:
        nvim.keys(":Tadka<CR>/help<CR>")
        nvim.wait("- `/retry`")
        nvim.keys("Say hello.<CR>")
        nvim.wait("No model is set up")
        nvim.until(f"{HINT} == '<CR> sets up a model'")
        assert nvim.lua("return require('tadka').status()").endswith("no model")
        nvim.lua("pick = 'Edit settings'")
        nvim.keys("<CR>")
        nvim.until(f"vim.api.nvim_buf_get_name(0) == '{bare.path}/settings.json'")
        provider = {"baseUrl": server.base_url("anthropic"), "keyCommand": f"echo {server.key}"}
        nvim.lua("vim.fn.setline(1, ...)", json.dumps({"providers": {"anthropic": provider}}))
        server.script("Hello.")
        nvim.keys(":write<CR>:Tadka /retry<CR>")
        nvim.wait("Hello.")
        assert "Say hello." in server.requests[-1].prompt


def test_a_listed_model_takes_over_from_one_that_refuses_its_key(nvim_of, server):
    server.pages["/v1/models"] = {"data": [{"id": "claude-other"}]}
    nvim = nvim_of()
    server.script(Reply(status=401, error="Not with this model."), "Hello.")
    nvim.keys(":Tadka<CR>Say hello.<CR>")
    nvim.until(f"{HINT} == '<CR> sets up a model'")
    nvim.lua("pick = 'Use anthropic:claude-other'")
    nvim.keys("<CR>")
    nvim.wait("Hello.")
    assert server.requests[-1].body["model"] == "claude-other"
