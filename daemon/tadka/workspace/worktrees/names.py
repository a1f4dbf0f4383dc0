"""The names of worktrees. Each is also the name of a folder, and the end of a branch's."""

import random
import re
from collections.abc import Iterator

from tadka.kernel.errors import UsageError

PREFIX = "tadka/"
_NAME = re.compile(r"(?!.*\.\.)\w[\w.-]{0,59}(?<!\.)(?<!\.lock)")
_KINDS = (
    *("black", "bold", "bright", "crisp", "dry", "fine", "fresh", "golden"),
    *("green", "hot", "mild", "red", "smoky", "sweet", "warm", "wild"),
)
_SPICES = (
    *("anise", "basil", "chili", "clove", "cumin", "dill", "fennel", "garlic"),
    *("ginger", "mace", "mint", "nutmeg", "pepper", "saffron", "sage", "sesame"),
)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name[:80]!r} is not a valid name for a worktree and its branch. Use up to 60 "
            "letters, digits, underscores, dashes and single dots, as in fix-login. It can't "
            "begin with a dash or a dot, or end in a dot or `.lock`."
        )


def automatic_names() -> Iterator[str]:
    """Yield names such as `warm-cumin` without end. After the first few, each has a number."""
    for _ in range(20):
        yield f"{random.choice(_KINDS)}-{random.choice(_SPICES)}"
    while True:
        yield f"{random.choice(_KINDS)}-{random.choice(_SPICES)}-{random.randrange(10_000)}"
