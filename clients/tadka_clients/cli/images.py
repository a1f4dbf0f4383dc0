"""An image file as a prompt's attachment."""

import base64
import re
from argparse import ArgumentTypeError

from tadka_clients.jsonrpc import Json

MAX_BYTES = 7_500_000
"""10 MB in base64, which is the most that Anthropic takes."""
_STARTS = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"RIFF.{4}WEBP"}


def attachment(path: str) -> Json:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ArgumentTypeError(f"can't read {path!r}: {error.strerror}") from None
    kind = next((kind for kind, start in _STARTS.items() if re.match(start, data, re.DOTALL)), None)
    if kind is None:
        raise ArgumentTypeError(f"{path!r} is not a PNG, JPEG, GIF or WebP image. Convert it")
    if len(data) > MAX_BYTES:
        raise ArgumentTypeError(f"{path!r} is over 7.5 MB. Scale it down")
    return {"type": "image", "mediaType": f"image/{kind}", "data": base64.b64encode(data).decode()}
