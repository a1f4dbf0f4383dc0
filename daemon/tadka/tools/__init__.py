"""The built-in tools."""

from tadka.kernel.tool import Tool
from tadka.tools import changing, reading, searching, shell

__all__ = ["coding_tools"]


def coding_tools() -> list[Tool]:
    """The tools for working on code: `read`, `write`, `edit`, `find`, `search` and `bash`."""
    return [
        reading.read,
        changing.write,
        changing.edit,
        searching.find,
        searching.search,
        shell.bash,
    ]
