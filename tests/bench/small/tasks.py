"""Small tasks in published packages. A model wrote the tasks and their checks.

The lean agent is tuned on `TUNING` alone. `HELD_OUT` uses other packages, and is only scored.
"""

from typing import NamedTuple


class Task(NamedTuple):
    package: str
    prompt: str
    check: str
    """Python that raises unless the task is solved. It has `answer`, `changed` and `text(path)`."""
    bug: tuple[str, str, str] | None = None
    """A file, a text in it, and what replaces that text before the task starts."""


INFLECTION, SLUGIFY = "inflection==0.5.1", "python-slugify==8.0.4"
SHORTUUID, TERMCOLOR, COLORAMA = "shortuuid==1.0.11", "termcolor==1.1.0", "colorama==0.4.4"

HELD_OUT = {
    "version": Task(
        SLUGIFY,
        "Bump the package's version to 8.1.0.",
        "import slugify; assert slugify.__version__ == '8.1.0'",
    ),
    "default": Task(
        INFLECTION,
        "Make the default separator of parameterize an underscore.",
        "from inflection import *; assert parameterize('a b') == 'a_b'\n"
        "assert parameterize('a b', '-') == 'a-b'",
    ),
    "entry": Task(
        INFLECTION,
        "In inflection/__init__.py, add 'deer' to the uncountable words.",
        "from inflection import *; assert pluralize('deer') == 'deer'\n"
        "assert len(UNCOUNTABLES) == 10",
    ),
    "bug": Task(
        INFLECTION,
        "ordinal(2) returns 'rd', but should return 'nd'. Fix it.",
        "from inflection import *; assert [*map(ordinal, (1, 2, 3, 4))] == 'st nd rd th'.split()",
        ("inflection/__init__.py", '2: "nd"', '2: "rd"'),
    ),
    "case": Task(
        SLUGIFY,
        "slugify('Hello World') gives 'HELLO-WORLD' and not 'hello-world'. "
        "Fix the bug in slugify/slugify.py.",
        "from slugify import slugify; assert slugify('Hello World') == 'hello-world'\n"
        "assert slugify('A b', lowercase=False) == 'A-b'",
        ("slugify/slugify.py", "text = text.lower()", "text = text.upper()"),
    ),
    "function": Task(
        SLUGIFY,
        "Add a function is_slug(text) to slugify/slugify.py. "
        "It returns True if slugify(text) equals text.",
        "from slugify.slugify import is_slug, slugify\n"
        "assert is_slug('a-b') is True and is_slug('A b') is False and slugify('A b') == 'a-b'",
    ),
    "file": Task(
        INFLECTION,
        "Create example.py, a script that prints the plural of 'octopus' using this library.",
        "import subprocess, sys; assert changed == ['example.py']\n"
        "assert b'octopi' in subprocess.check_output([sys.executable, 'example.py'])",
    ),
    "help": Task(
        SLUGIFY,
        "The command line's description is 'Slug string'. Change it to 'Turn text into a slug'.",
        "import subprocess, sys\n"
        "shown = subprocess.check_output([sys.executable, '-m', 'slugify', '-h'], text=True)\n"
        "assert 'Turn text into a slug' in shown and 'Slug string' not in shown",
    ),
    "remove": Task(
        INFLECTION,
        "The plural of 'cow' should be 'cows'. Remove the irregular rule that makes it 'kine'.",
        "from inflection import *; assert pluralize('cow') == 'cows'\n"
        "assert [*map(pluralize, ('move', 'zombie', 'man'))] == ['moves', 'zombies', 'men']",
    ),
    "question": Task(
        SLUGIFY,
        "Which file defines add_uppercase_char?",
        "assert 'special.py' in answer and not changed",
    ),
}

TUNING = {
    "constant": Task(
        TERMCOLOR,
        "Set the library's VERSION to 1.2.0.",
        "import termcolor; assert termcolor.VERSION in ((1, 2, 0), '1.2.0')",
    ),
    "argument": Task(
        SHORTUUID,
        "encoded_length should assume 32 bytes by default.",
        "from shortuuid import ShortUUID; assert ShortUUID().encoded_length() == 44\n"
        "assert ShortUUID().encoded_length(16) == 22",
    ),
    "member": Task(
        COLORAMA,
        "Add ITALIC = 3 to the class AnsiStyle in colorama/ansi.py.",
        "from colorama import Style; assert (Style.ITALIC, Style.DIM) == ('\\33[3m', '\\33[2m')",
    ),
    "wrong": Task(
        COLORAMA,
        "Fore.GREEN uses the code 35, and it should be 32. Please fix that.",
        "from colorama import Fore; assert (Fore.GREEN, Fore.MAGENTA) == ('\\33[32m', '\\33[35m')",
        ("colorama/ansi.py", "GREEN           = 32", "GREEN           = 35"),
    ),
    "logic": Task(
        SHORTUUID,
        "string_to_int in shortuuid/main.py returns negative numbers. Fix it.",
        "from shortuuid.main import *; assert string_to_int('101', ['0', '1']) == 5",
        ("shortuuid/main.py", "alpha_len + alphabet", "alpha_len - alphabet"),
    ),
    "append": Task(
        TERMCOLOR,
        "Write a function red(text) in termcolor.py that returns the text colored red.",
        "import termcolor as t; assert t.red('a') == t.colored('a', 'red') != 'a' and t.cprint",
    ),
    "script": Task(
        SHORTUUID,
        "Write a script three.py that prints three short UUIDs, one on each line.",
        "import subprocess, sys\n"
        "lines = {*subprocess.check_output([sys.executable, 'three.py']).splitlines()}\n"
        "assert [*map(len, lines)] == [22] * 3",
    ),
    "message": Task(
        SHORTUUID,
        "Reword the error 'Input `string` must be a str.' to 'Pass a str.'",
        "import shortuuid; source = text('shortuuid/main.py')\n"
        "assert 'Pass a str.' in source and 'must be a str' not in source",
    ),
    "delete": Task(
        COLORAMA,
        "Drop the Python 2.7 classifier from setup.py.",
        "source = text('setup.py'); compile(source, 'setup.py', 'exec')\n"
        "assert ':: 2.7' not in source and ':: 3.5' in source",
    ),
    "body": Task(
        COLORAMA,
        "Cursor.UP(1) ends with the letter Z. It should end with A.",
        "from colorama import Cursor\n"
        "assert (Cursor.UP(), Cursor.BACK()) == ('\\33[1A', '\\33[1D')",
        ("colorama/ansi.py", "str(n) + 'A'", "str(n) + 'Z'"),
    ),
    "hidden": Task(
        SHORTUUID,
        "get_alphabet() returns the letters with commas between them. They should have nothing.",
        "import shortuuid; assert shortuuid.get_alphabet().startswith('2345')",
        ("shortuuid/main.py", 'return "".join(self._alphabet)', 'return ",".join(self._alphabet)'),
    ),
    "where": Task(
        COLORAMA,
        "What does clear_screen use as its default mode?",
        "assert '2' in answer and not changed",
    ),
}
