"""A scripted model that plays another part in each attempt."""

import re

from tests.support.model_server import call

CHECK = "ls | grep -q ^mad"


def writes(lines):
    """A call that makes the check pass, with a diff of that many lines."""
    return call("write", path="made", content="x\n" * lines)


def attempt_of(heard):
    """The number of the attempt that a request is from, which ends the name of its folder."""
    return int(re.search(r"-worktrees/[^/]+/[\w-]+-(\d+)\b", heard.system)[1])


def plays(*scripts):
    """Give each attempt the replies of its script, and after those only "Done."."""
    left = [iter(script) for script in scripts]
    return lambda heard: next(left[attempt_of(heard) - 1], "Done.")
