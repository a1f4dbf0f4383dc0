"""The `find` and `search` tools."""

import pytest

from tests.support.toolbox import Toolbox

VISIBLE = [".github/ci.yml", ".gitignore", "a.py", "src/b.py", "src/deep/c.ts"]


@pytest.fixture
def repo(box):
    for name in [*VISIBLE, ".git/config", "build/d.py", "src/made.py"]:
        box.put(name, "needle\n")
    box.put(".gitignore", "build/\n/src/made.py\n#needle\n")
    return box


@pytest.mark.parametrize(
    ("glob", "names"),
    [
        ("*", VISIBLE),
        ("**/*", VISIBLE),
        ("**", VISIBLE),
        ("*.py", ["a.py", "src/b.py"]),
        ("*.{ts,yml}", [".github/ci.yml", "src/deep/c.ts"]),
        ("src/*.py", ["src/b.py"]),
        ("./*.py", ["a.py"]),
        ("src/**", ["src/b.py", "src/deep/c.ts"]),
        ("**/deep/*", ["src/deep/c.ts"]),
        ("!src", VISIBLE[:3]),
    ],
)
async def test_a_glob_finds_dotfiles_but_never_git_or_ignored_files(repo, glob, names):
    assert (await repo.ok("find", pattern=glob)).split("\n") == names
    lines = (await repo.ok("search", pattern="needle", glob=glob)).split("\n")
    assert [line.partition(":")[0] for line in lines] == names


async def test_a_subfolder_keeps_the_ignore_rules_above_it(repo):
    assert await repo.ok("find", pattern="*.py", path="src") == "src/b.py"
    assert await repo.ok("find", pattern="deep/*", path="src") == "src/deep/c.ts"


async def test_an_ignored_folder_is_searched_when_it_is_named(repo):
    assert await repo.ok("search", pattern="needle", path="build") == "build/d.py:1:needle"


async def test_ignore_files_count_outside_a_repository_but_not_above_one(box):
    box.put("../.gitignore", "*.log\n")
    box.put("a.log")
    assert await box.ok("find", pattern="*") == "No files match."
    box.put(".git/HEAD")
    assert await box.ok("find", pattern="*") == "a.log"


async def test_the_path_may_be_a_file(repo):
    assert await repo.ok("search", pattern="ne+dle", path="src/made.py") == "src/made.py:1:needle"
    assert await repo.ok("find", pattern="*.py", path="src/made.py") == "src/made.py"
    assert await repo.ok("find", pattern="*.ts", path="a.py") == "No files match."


async def test_links_are_not_followed_out_of_the_path(box):
    secret = box.put("../outside/secret", "needle")
    (box.cwd / "folder").symlink_to(secret.parent)
    (box.cwd / "file").symlink_to(secret)
    assert await box.ok("search", pattern="needle") == "No matches."
    assert await box.ok("find", pattern="folder/*") == "No files match."


async def test_patterns_and_names_may_start_with_a_dash(box):
    box.put("-f", "use --files here\n")
    assert await box.ok("search", pattern="--files") == "-f:1:use --files here"
    assert await box.ok("search", pattern="--files", path="-f") == "-f:1:use --files here"
    assert await box.ok("find", pattern="-*") == "-f"


async def test_case_counts_unless_told_whatever_the_users_ripgrep_config_says(box):
    box.put("f", "Needle\n")
    config = box.put("../ripgreprc", "--ignore-case\n")
    box = Toolbox(box.cwd, {"RIPGREP_CONFIG_PATH": str(config)})
    assert await box.ok("search", pattern="needle") == "No matches."
    assert await box.ok("search", pattern="needle", ignore_case=True) == "f:1:Needle"


async def test_lines_are_shown_as_read_shows_them_and_binary_files_are_skipped(box):
    box.put("f", b"\xef\xbb\xbfend\r\n\xe9 end\r\n")
    box.put("binary", b"\0end\n")
    assert await box.ok("search", pattern="end$") == "f:1:end\nf:2:\ufffd end"


async def test_many_results_give_the_first_in_order_and_a_count_of_the_rest(box):
    for n in range(600):
        box.put(f"{n:03}", "x\n" * 7)
    *names, note = (await box.ok("find", pattern="*")).split("\n")
    assert names == [f"{n:03}" for n in range(500)]
    assert note.startswith("[100 more")
    *lines, note = (await box.ok("search", pattern="x")).split("\n")
    assert lines == [f"{n // 7:03}:{n % 7 + 1}:x" for n in range(200)]
    assert note.startswith("[4,000 more")


async def test_long_lines_are_cut_and_those_left_out_are_counted(box):
    box.put("f", ("x" * 5000 + "\n") * 150)
    *lines, note = (await box.ok("search", pattern="x")).split("\n")
    assert max(map(len, lines)) < 400
    assert note.startswith(f"[{150 - len(lines)} more")


@pytest.mark.parametrize(
    ("tool", "args", "cause"),
    [
        ("search", {"pattern": "("}, "unclosed group"),
        ("search", {"pattern": "a\0"}, "null byte"),
        ("search", {"pattern": "a", "path": "scr"}, "does not exist"),
        ("find", {"pattern": "{a"}, "glob"),
        ("find", {"pattern": "/src/*"}, "Give the folder as path"),
    ],
)
async def test_bad_input_is_explained(repo, tool, args, cause):
    assert cause in await repo.error(tool, **args)


async def test_ripgrep_is_found_with_nothing_on_path(repo):
    assert await Toolbox(repo.cwd, {"PATH": ""}).ok("find", pattern="a.py") == "a.py"


async def test_the_systems_ripgrep_is_preferred_but_never_the_projects(repo):
    script = "#!/bin/sh\nprintf './stand-in\\0'\n"
    for folder, found in (("../bin", "stand-in"), ("bin", "a.py")):
        rg = repo.put(f"{folder}/rg", script)
        rg.chmod(0o755)
        assert await Toolbox(repo.cwd, {"PATH": str(rg.parent)}).ok("find", pattern="a.py") == found
