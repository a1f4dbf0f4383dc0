"""Opening a file at a line in the user's editor."""

import asyncio
import os
import shlex
from urllib.parse import unquote, urlsplit

from prompt_toolkit.application import in_terminal

from tadka_clients.errors import ClientError

_WITH_GOTO = ("code", "code-insiders", "codium", "cursor")
_WITH_COLON = ("subl", "zed")


async def edit(uri: str, line: int) -> None:
    """Hand the terminal to `$VISUAL` or `$EDITOR` until it ends."""
    path = unquote(urlsplit(uri).path, errors="surrogateescape")
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    try:
        command = shlex.split(editor)
        async with in_terminal():
            process = await asyncio.create_subprocess_exec(*command, *_place(command, path, line))
            await process.wait()
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise ClientError(f"Can't start {editor}: {why}. Set $EDITOR to your editor.") from None


def _place(command: list[str], path: str, line: int) -> list[str]:
    """Return the arguments with which this editor opens a file at a line."""
    name = os.path.basename(command[0])
    if name in _WITH_GOTO:
        return ["--goto", f"{path}:{line}"]
    return [f"{path}:{line}"] if name in _WITH_COLON else [f"+{line}", path]
