"""Which of a session's changes may have made its check pass without fixing anything."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from tadka.kernel.check import check_calls
from tadka.policy.shell import parse
from tadka_protocol import events as e
from tadka_protocol.diffs import file_diffs

_TEST_FILE = re.compile(
    r"""(?x)
    (^|/) (tests?|specs?|e2e|testdata|__tests__|__snapshots__|__mocks__|[^/]+\.Tests?) /
    | (^|/) (test[_-][^/]+ | tests?\.\w+ | conftest\.py | (jest|vitest|playwright)\.config\.\w+) $
    | [._-] (tests?|spec|unittest) \.\w+ $
    | (Tests?|Spec|IT) \. (java|kt|scala|groovy|cs|fs|swift|php|hs) $
    | \. (bats|feature|snap|t) $
    """
)
_CACHE = re.compile(r"(^|/)(__pycache__|\.pytest_cache|node_modules|site-packages)/")
_SETTINGS_OF = {
    **dict.fromkeys(("make", "gmake"), "Makefile makefile GNUmakefile"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "package.json"),
    **dict.fromkeys(("gradle", "gradlew"), "build.gradle build.gradle.kts"),
    **dict.fromkeys(("mvn", "mvnw"), "pom.xml"),
    "pytest": "pytest.ini pyproject.toml setup.cfg tox.ini",
    "tox": "tox.ini tox.toml",
    "nox": "noxfile.py",
    "just": "justfile Justfile",
    "rake": "Rakefile",
    "cargo": "Cargo.toml",
}
"""The files that tell a program what to run, which a command names without spelling them out."""
_BEFORE_A_FOLDER = ("cd", "pushd", "-C", "--directory", "--prefix", "--cwd")
_PART_OF_A_FILE = re.compile(r"::.*|:\d+$|/\.\.\.$")
"""What follows a path in `pytest a.py::test_b`, `rspec a_spec.rb:12` and `go test ./a/...`."""


def words_of(command: str) -> list[list[str]]:
    """Return the words of each program that a command runs."""
    script = parse(command)
    programs = [[word.text for word in part.words] for part in (*script.parts, *script.guesses)]
    inputs = [["<", each.target.text] for each in script.redirects if not each.writes]
    scripts = (word for words in programs for flag, word in pairwise(words) if flag == "-c")
    inner = [script.split() for script in scripts]
    return [words for words in (*programs, *inputs, *inner) if words]


def changed_files(
    history: Sequence[e.Event], has_checkpoints: bool, programs: list[list[str]], cwd: Path
) -> list[str]:
    """Return the files that the session has changed, and that are tests or named by the check."""
    named = set(_named_paths(programs, cwd))
    globs = [path for path in named if "*" in path or "?" in path]
    names = (os.path.basename(word) for words in programs for word in words)
    settings = {file for name in names for file in _SETTINGS_OF.get(name, "").split()}

    def is_checked(name: str) -> bool:
        path = Path(os.path.normpath(cwd / unquote(name, errors="surrogateescape")))
        if any(str(each) in named for each in (path, *path.parents)):
            return True
        if any(fnmatchcase(str(path), glob) for glob in globs):
            return True
        return not os.path.isabs(name) and bool(path.name in settings or _TEST_FILE.search(name))

    changed = _left_changed(history) if has_checkpoints else _edited(history)
    return sorted(name for name in changed if not _CACHE.search(name) and is_checked(name))


def _named_paths(programs: list[list[str]], cwd: Path) -> Iterator[str]:
    """Yield each word as an absolute path, but not the folders that the command runs in."""
    folders = {cwd}
    words: list[str] = []
    for program in programs:
        words += [program[0]] if "/" in program[0] else []
        for before, word in pairwise(program):
            if before in _BEFORE_A_FOLDER:
                folders.add(Path(os.path.normpath(cwd / word)))
            elif before == "-m":  # A module of Python's.
                words += [f"{word.replace('.', '/')}.py", f"{word}/__main__.py"]
            else:
                words.append(_PART_OF_A_FILE.sub("", word.rpartition("=")[2]))
    everything = {str(each) for folder in folders for each in (folder, *folder.parents)}
    for folder in folders:
        yield from {os.path.normpath(folder / word) for word in words} - everything


def _left_changed(history: Sequence[e.Event]) -> set[str]:
    """Return the files that the agent's calls changed, and that have not been put back since."""
    not_the_agents = {None, *check_calls(history)}  # A rewind's changes have no call.
    originals: dict[str, e.FileVersion | None] = {}
    touched: set[str] = set()
    for event in history:
        if isinstance(event, e.Discarded):
            originals.clear()
        for change in event.changes if isinstance(event, e.Changed) else ():
            if originals.setdefault(change.path, change.before) == change.after:
                del originals[change.path]
            if event.call_id not in not_the_agents:
                touched.add(change.path)
    return touched & originals.keys()


def _edited(history: Sequence[e.Event]) -> set[str]:
    """Return the files that the file tools changed. Without checkpoints, no more is known."""
    diffs = (event.diff or "" for event in history if isinstance(event, e.ToolFinished))
    files = (file for diff in diffs for file in file_diffs(diff))
    return {name for file in files for name in (file.old_name, file.new_name) if name}
