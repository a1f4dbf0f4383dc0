"""What `--image` and `--attach` send with a prompt."""

import base64
import os
import re
from argparse import ArgumentTypeError

from tadka_clients.connection.jsonrpc import Json
from tadka_protocol.media import MAX_IMAGE_BYTES, image_type


def image(path: str) -> Json:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise ArgumentTypeError(f"can't read {path!r}: {error.strerror}") from None
    kind = image_type(data)
    if kind is None:
        raise ArgumentTypeError(f"{path!r} is not a PNG, JPEG, GIF or WebP image. Convert it")
    if len(data) > MAX_IMAGE_BYTES:
        raise ArgumentTypeError(f"{path!r} is over 7.5 MB. Scale it down, or use --attach")
    return {"type": "image", "mediaType": kind, "data": base64.b64encode(data).decode()}


def file(name: str) -> Json:
    """Parse `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`. The daemon reads the file itself."""
    lines = None if os.path.exists(name) else re.fullmatch(r"(.+):([0-9]+)(?:-([0-9]+))?", name)
    if not lines:
        return {"type": "file", "path": os.path.abspath(name)}
    span = {"startLine": int(lines[2]), "endLine": int(lines[3] or lines[2])}
    return {"type": "file", "path": os.path.abspath(lines[1]), **span}
