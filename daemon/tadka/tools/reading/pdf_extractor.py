"""The program that `pdf.py` runs. It takes a PDF on stdin, and prints some pages of it as JSON.

It imports nothing from Tadka, so that it starts quickly.
"""

import base64
import json
import resource
import sys
import time
from contextlib import closing, suppress
from io import BytesIO
from typing import Any

import pypdfium2
from pypdfium2 import raw

_SIDE = 1_600
"""The longer side of a page's image, in pixels. Small print can be read at this size."""
_STAMP = 100
"""A scan may have a page number or a stamp as text, but no more characters than this."""
_HEADING = 40
_MOST_CHARACTERS = 1_000_000


def extract(offset: int, limit: int, room: int, images: int, deadline: float) -> dict[str, Any]:
    """Return at least one page, and then more until a limit is reached."""
    document = pypdfium2.PdfDocument(sys.stdin.buffer.read())
    pages: list[dict[str, str | None]] = []
    for index in range(offset - 1, min(offset - 1 + limit, len(document))):
        try:
            page = document[index]
        except pypdfium2.PdfiumError:
            if pages:
                break  # The call that starts at this page will report it.
            raise
        with closing(page):
            text = _text(page)
            needs_image = limit == 1 or _is_scan(page, text)
            room -= len(text.encode()) + _HEADING
            images -= 1 if needs_image else 0
            if pages and (room < 0 or images < 0 or time.monotonic() > deadline):
                break
            pages.append({"text": text, "jpeg": _jpeg(page) if needs_image else None})
    return {"count": len(document), "pages": pages}


def _text(page: Any) -> str:
    text: str = page.get_textpage().get_text_range()[:_MOST_CHARACTERS]
    # PDFium joins a word that is split over two lines, and marks the hyphen's place.
    # With the break put back, "man-agement" can't be taken for the word's spelling.
    return text.replace("\ufffe", "-\n").replace("\r", "").replace("\0", "").strip()


def _is_scan(page: Any, text: str) -> bool:
    """Return whether a page shows something, but has next to no text."""
    if len(text) > _STAMP:
        return False
    kinds = [raw.FPDF_PAGEOBJ_IMAGE] if text else None
    return next(page.get_objects(kinds), None) is not None


def _jpeg(page: Any) -> str:
    picture = page.render(scale=_SIDE / max(page.get_size())).to_pil()
    picture.convert("RGB").save(file := BytesIO(), "jpeg", quality=80)
    return base64.b64encode(file.getvalue()).decode()


def main() -> None:
    offset, limit, room, images, memory, seconds = map(int, sys.argv[1:])
    # The limit on CPU time ends this process even if the daemon has gone.
    limits = {resource.RLIMIT_AS: memory, resource.RLIMIT_CPU: seconds + 1, resource.RLIMIT_CORE: 0}
    for kind, most in limits.items():
        with suppress(ValueError, OSError):  # The limit is lower already, or macOS refuses it.
            resource.setrlimit(kind, (most, most))
    try:
        found = extract(offset, limit, room, images, time.monotonic() + seconds / 4)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        found = {"problem": "encrypted" if is_locked else "damaged"}
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
