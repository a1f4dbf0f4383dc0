"""What an ACP editor sends, in the daemon's terms."""

import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from acp import schema

from tadka_clients.errors import RequestError
from tadka_protocol.codes import Code
from tadka_protocol.messages import Image, Text
from tadka_protocol.methods import Attachment, FileAttachment


def servers(given: Sequence[Any] | None) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for each in given or ():
        if isinstance(each, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in each.env}
            found[each.name] = {"command": each.command, "args": each.args, "env": env}
        elif isinstance(each, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {header.name: header.value for header in each.headers}
            found[each.name] = {"type": each.type, "url": each.url, "headers": headers}
    return found


def prompt(blocks: Sequence[Any]) -> tuple[str, list[Attachment]]:
    """A mention stays in the text where it stood, and what it names is attached."""
    words: list[str] = []
    attached: list[Attachment] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ImageContentBlock():
                attached.append(_image(block.mime_type, block.data))
            case schema.ResourceContentBlock():
                words.append(f" {(name := _name(block.uri))} ")
                attached += [FileAttachment(path=name)] * (name[:1] == "/" and os.path.exists(name))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as of):
                words.append(f" {(name := _name(of.uri))} ")
                text = f"\n<attached path={name!r}>\n{of.text}\n</attached>"
                attached.append(Text(text=text, source=name))
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as of):
                attached.append(_image(of.mime_type or "", of.blob))
            case _:
                attached.append(_image(block.type, ""))
    return "".join(words).rstrip(), attached


def _image(media_type: str, data: str) -> Image:
    try:
        if media_type.startswith("image/"):
            return Image(media_type=media_type, data=data)
    except ValueError:
        media_type = "an image that is not base64"
    problem = f"A prompt takes text and images, not {media_type[:50] or 'other data'}."
    raise RequestError(Code.INVALID_PARAMS, problem)


def _name(uri: str) -> str:
    parts = urlsplit(uri)
    return unquote(parts.path) if parts.scheme == "file" else uri
