"""Cuts a conversation down to what a local model takes: no images, and no huge tool results."""

from collections.abc import Sequence

from tadka.kernel.seams.provider import Stream
from tadka.providers.constrained.transcript import abridged
from tadka_protocol.messages import Block, Image, Message, Text, ToolResult


def shorten_messages(messages: Sequence[Message], limit: int, stream: Stream) -> list[Message]:
    """Drop images and cut long results. A cut never changes, so prompt caches stay valid."""
    for block in messages[-1].content if messages else ():
        if isinstance(block, ToolResult) and len(block.text) > _allowed_chars(block, limit):
            stream.info(
                f"The result of {block.name} is too long for this model, which is shown "
                f"{_allowed_chars(block, limit):,} of its {len(block.text):,} characters."
            )
    return [
        message.model_copy(update={"content": [_shortened(b, limit) for b in message.content]})
        for message in messages
    ]


def _shortened(block: Block, limit: int) -> Block:
    if isinstance(block, Image):
        return Text(text="[An image, which this model can't see.]")
    if not isinstance(block, ToolResult):
        return block
    parts = [_shortened(part, limit) for part in block.content]
    text = "\n".join(part.text for part in parts if isinstance(part, Text))
    if len(block.text) > (room := _allowed_chars(block, limit)):
        text = _head_of_file(text, room) if block.name == "read" else abridged(text, room)
    return block.model_copy(update={"content": [Text(text=text)]})


def _allowed_chars(result: ToolResult, limit: int) -> int:
    """Return how much of a result to show. A file gets most: any line may hold the answer."""
    return limit if result.name == "read" else limit // 2  # Long searches are slow to read.


def _head_of_file(text: str, limit: int) -> str:
    head = text[:limit].rpartition("\n")[0] or text[:limit]
    return f"{head}\n[The file is too long to show. Only its first part is above.]"
