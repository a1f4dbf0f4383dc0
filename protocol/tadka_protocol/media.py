"""Which images a model can be shown. The commands use this, so it imports nothing heavy."""

import re

MAX_IMAGE_BYTES = 7_500_000
"""10 MB in base64, which is the most that Anthropic takes."""
_STARTS = {
    "image/png": rb"\x89PNG\r\n\x1a\n.{4}IHDR",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a.{0,800}[\0\x80-\xff]",
    "image/webp": rb"RIFF.{4}WEBP",
}


def image_type(data: bytes) -> str | None:
    return next((kind for kind, start in _STARTS.items() if re.match(start, data, re.DOTALL)), None)
