"""Which changed files a check's result names."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tadka.tools.checked_files import changed_files, words_of
from tadka_protocol.events import Changed, FileChange, FileVersion

ONE = FileVersion(digest="1", mode=0o100644)


def named(command, *paths):
    event = Changed(call_id="c", since=1, changes=[FileChange(path=p, after=ONE) for p in paths])
    return changed_files([event], True, words_of(command), Path("/home/tests/project"))


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("./verify.sh", "verify.sh"),
        ("sh -c 'python verify.py'", "verify.py"),
        ("python 'my checks.py' > out", "my checks.py"),
        ("pytest a.py::x", "a.py"),
        ("rspec a.rb:12", "a.rb"),
        ("node --config=ci/a.json run", "ci/a.json"),
        ("bats checks/", "checks/deep/a.sh"),
        ("python checks/*.py", "checks/a.py"),
        ("python -m checks.all", "checks/all.py"),
        ("./a.out < input.txt", "input.txt"),
        ("cd web && ./verify", "web/verify"),
        ("../verify", "../verify"),
        ("make", "Makefile"),
        ("CI=1 npm test", "package.json"),
        ("uv run pytest", "pyproject.toml"),
        *(("true", path) for path in ("a/conftest.py", "test_a.py", "a_test.go", "a.spec.ts")),
        *(("true", path) for path in ("src/test/A.java", "ATests.cs", "a/__tests__/b.js")),
    ],
)
def test_tests_and_what_the_command_names_are_reported(command, path):
    assert named(command, path, "src/app.py") == [path]


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("pytest .", "app.py"),
        ("go test ./...", "go/app.go"),
        ("cd web && npm test", "web/app.js"),
        ("make -C web", "web/app.c"),
        ("pytest", "Makefile"),
        ("pytest tests", "tests/__pycache__/test_a.cpython-312.pyc"),
        *(("true", path) for path in ("contest.py", "latest/a.py", "Contest.java", "attest_a.c")),
    ],
)
def test_the_code_under_test_is_not(command, path):
    assert named(command, path) == []


@given(st.text("ab ./*[:=-'\"$(&;<C\n\0", max_size=20))
def test_no_command_hides_a_test_file(command):
    assert "tests/a.py" in named(command, "tests/a.py")
