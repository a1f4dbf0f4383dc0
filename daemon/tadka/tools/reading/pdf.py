"""Pages of a PDF. A child process parses it, so no file can hang or crash the daemon."""

import asyncio
import json
import os
import sys
from functools import lru_cache
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, NamedTuple

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.tool import ToolOutput
from tadka.tools.reading.room import most_images
from tadka_protocol.messages import Image

SECONDS = 20
MEMORY = 1_000_000_000
MAX_AT_ONCE = 2
_VARIABLES = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
"""What Python may need to find its packages. The child is given no others, and so no keys."""
_EXTRACTOR = Path(__file__).with_name("pdf_extractor.py")
_PROBLEMS = {
    "encrypted": "is encrypted. Ask the user for a copy that needs no password",
    "damaged": "is damaged, or is not a PDF. Get a new copy",
    "memory": "is damaged, or needs too much memory. Try other pages, or a new copy",
    "time": "takes too long to read. Try fewer pages, or other ones",
}


class PdfPages(NamedTuple):
    output: ToolOutput
    is_whole: bool


def is_pdf(path: Path, start: bytes) -> bool:
    """Tell a PDF by its header. Some have junk before that, but so has a text that quotes it."""
    most_junk = 1024 if path.suffix.lower() == ".pdf" else 0
    return 0 <= start[:2048].find(b"%PDF-") <= most_junk


async def read_pdf(name: str, data: bytes, offset: int, limit: int, room: int) -> PdfPages:
    """Return the pages from `offset` on, as many as `limit` and `room` allow."""
    async with _turns(asyncio.get_running_loop()):
        found = await _extract(data, offset, limit, room)
    if problem := found.get("problem"):
        raise ToolError(f"{name} {_PROBLEMS[problem]}.")
    count, pages = found["count"], found["pages"]
    if not pages:
        raise ToolError(f"offset {offset} is past the PDF's last page, {count}.")
    lines, images = [], []
    for number, page in enumerate(pages, offset):
        remark = ", also as an image" if page["text"] else ", as an image"
        lines.append(f"[Page {number} of {count}{remark if page['jpeg'] else ''}]")
        if page["text"]:
            lines.append(page["text"])
        if page["jpeg"]:
            images.append(Image(media_type="image/jpeg", data=page["jpeg"]))
    end = offset + len(pages) - 1
    more = f" Continue with offset={end + 1}." if end < count else ""
    lines.append(f"[offset and limit count pages, and limit=1 shows a page's figures.{more}]")
    # One page may hold more than there is room for. Then it is cut like any long result.
    fits = sum(len(page["text"]) for page in pages) <= room
    output = ToolOutput("\n".join(lines), images=tuple(images), is_page=fits)
    return PdfPages(output, is_whole=len(pages) == count)


@lru_cache(maxsize=8)
def _turns(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """Return what limits the children of an event loop. A semaphore can serve only one loop."""
    return asyncio.Semaphore(MAX_AT_ONCE)


async def _extract(data: bytes, offset: int, limit: int, room: int) -> Any:
    numbers = [offset, limit, room, most_images(room), MEMORY, SECONDS]
    command = [sys.executable, "-P", str(_EXTRACTOR), *map(str, numbers)]
    env = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    child = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env
    )
    try:
        async with asyncio.timeout(SECONDS):
            answer, _ = await child.communicate(data)
    except TimeoutError:
        return {"problem": "time"}
    finally:
        if child.returncode is None:
            child.kill()
            await child.communicate()
    # PDFium aborts when it can't have the memory that it asks for.
    return {"problem": "memory"} if child.returncode else json.loads(answer)
