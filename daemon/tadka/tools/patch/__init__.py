"""The `apply_patch` tool, which takes the patch format that OpenAI's models are trained on.

`parse` reads a patch, `hunks` applies one file's part of it, `plan` works out every file without
writing, and `commit` writes them all or none.
"""

from tadka.tools.patch.tool import apply_patch

__all__ = ["apply_patch"]
