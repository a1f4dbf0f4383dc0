"""The `find` and `search` tools."""

import random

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
    assert (await box.ok("find", pattern="*")).startswith("No files match.")
    box.put(".git/HEAD")
    assert await box.ok("find", pattern="*") == "a.log"


async def test_the_path_may_be_a_file(repo):
    assert await repo.ok("search", pattern="ne+dle", path="src/made.py") == "src/made.py:1:needle"
    assert await repo.ok("find", pattern="*.py", path="src/made.py") == "src/made.py"
    assert (await repo.ok("find", pattern="*.ts", path="a.py")).startswith("No files match.")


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
    assert (await box.ok("search", pattern="needle")).startswith("No matches.")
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


@pytest.mark.parametrize("rule", [".plans/", ".plans/*", "/.plans/**"])
async def test_a_glob_that_names_an_ignored_folder_looks_in_it(box, rule):
    box.put(".gitignore", rule)
    for name in (".plans/a.md", ".plans/old/b.md", ".plans/c.txt"):
        box.put(name, "needle\n")
    assert await box.ok("find", pattern=".plans/**/*.md") == ".plans/a.md\n.plans/old/b.md"
    assert await box.ok("search", pattern="needle", glob="./.plans/*.md") == ".plans/a.md:1:needle"


async def test_no_glob_leads_into_git_or_out_of_the_path(repo):
    repo.put("../outside/a.py", "needle\n")
    assert (await repo.ok("find", pattern=".git/*")).startswith("No files match.")
    for glob in (".git/*", "../outside/*", "src/../../outside/*"):
        assert (await repo.ok("search", pattern="needle", glob=glob)).startswith("No matches.")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_context_lines_are_marked_as_grep_marks_them(box, newline):
    box.put("f", newline.join(["a", "hit", "1:2:b", "c", "d", "hit", "hit"]))
    box.put("g", f"hit{newline}{newline}z")
    assert (await box.ok("search", pattern="hit", context=1)).split("\n") == [
        *("f-1-a", "f:2:hit", "f-3-1:2:b", "--", "f-5-d", "f:6:hit", "f:7:hit"),
        *("--", "g:1:hit", "g-2-"),
    ]


async def test_lines_of_context_do_not_count_as_matches(box):
    box.put("f", "hit\na\n" * 700)
    *lines, note = (await box.ok("search", pattern="hit", context=1)).split("\n")
    assert (len(lines), note[:10]) == (1000, "[200 more ")


async def test_the_output_may_be_files_or_counts(box):
    box.put("a", "x\n" * 900)
    box.put("b/c", "x x\ny\nx")
    box.put("d", "y")
    assert await box.ok("search", pattern="x", output="files", context=2) == "a\nb/c"
    assert await box.ok("search", pattern="x", output="count") == "a:900\nb/c:2\n[902 in all.]"


@pytest.mark.parametrize(
    "pattern", [r"f\(\n +x", "f\\(\n +x", r"(?s)f\(.*?x", r"f\([\s\S]*?x", r"\($[\r\n]+ +x"]
)
@pytest.mark.parametrize("saved", ["a\nf(\n  x)\nb\n", "\ufeffa\r\nf(\r\n  x)\r\nb"])
async def test_a_pattern_may_span_lines(box, pattern, saved):
    box.put("f", saved)
    assert await box.ok("search", pattern=pattern) == "f:2:f(\nf:3:  x)"
    assert await box.ok("search", pattern=pattern, output="count") == "f:1"


async def test_a_pattern_stays_in_one_line_unless_it_asks(box):
    box.put("f", "a\nb\na b\\n\n")
    for pattern in (r"a\sb", r"a\s[^\n]", r"a\sb(\\n)?"):
        assert await box.ok("search", pattern=pattern) == "f:3:a b\\n"


async def test_a_long_match_says_how_many_lines_are_left_out(box):
    box.put("f", "a\n" + "b\n" * 298 + "c\n")
    assert "\nf:200:b\n[100 more" in await box.ok("search", pattern="(?s)a.*c")


@pytest.mark.parametrize("start", ["", "\ufeff"])
async def test_a_long_line_shows_the_part_that_matched(box, start):
    chance = random.Random(1)

    def filler():
        return chance.choice("xé語😀") * chance.choice([0, 40, 150, 290, 400, 20_000])

    lines = [f"{filler()}<needle {n}>{filler()}" for n in range(50)]
    box.put("f", start + "\r\n".join(lines))
    found = (await box.ok("search", pattern=r"<needle \d+>")).split("\n")
    for n, (line, result) in enumerate(zip(lines, found, strict=True)):
        part = result.removeprefix(f"f:{n + 1}:")
        assert f"<needle {n}>" in part
        assert part == line if len(line) <= 300 else len(part) <= 310
        assert part.replace("[...]", "") in line


async def test_an_invalid_regular_expression_is_taken_as_plain_text(box):
    box.put("f", "foo(1)\nfoo\n")
    line, note = (await box.ok("search", pattern="foo(")).split("\n")
    assert line == "f:1:foo(1)"
    assert "taken as plain text" in note
    assert "pcre2" not in (await box.error("search", pattern="foo(?!x)")).lower()


@pytest.mark.parametrize("seed", range(3))
async def test_no_glob_shows_a_hidden_file(box, seed):
    box.put(".gitignore", "made/\n")
    secrets = {str(box.put(f"{folder}/key", "pin\n")) for folder in ("a", "a/b", "made", "made/b")}
    (box.cwd / "link").symlink_to("a")
    chance, options = random.Random(seed), {"limit": 9, "hidden": secrets.__contains__}
    detours = ["/", "/./", "//", "/../a/", "/b/../"]
    for _ in range(8):
        glob = chance.choice(["", "/", "./", "././"]) + chance.choice(["a", "made", "link"])
        glob += chance.choice(detours) + chance.choice(["*", "**", "b/*", "./key"])
        found = await box.workspace.find(box.cwd, glob, **options)
        matched = await box.workspace.search(
            box.cwd, "pin", glob=glob, ignore_case=False, **options
        )
        assert (found.total, matched.total) == (0, 0), glob
