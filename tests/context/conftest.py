import pytest

from tadka import ContextOverflow
from tadka.context import sizes
from tadka_protocol.messages import Message, Text, Usage


class Windowed:
    """A model with a window, which it enforces. `reply` makes its other replies."""

    name = "fake"

    def __init__(self, window, reply):
        self.window, self.reply = window, reply
        self.requests, self.summaries = [], []

    async def complete(self, request, stream):
        size = sizes.tokens(request.system) + sum(map(sizes.size, request.messages))
        is_summary = "write only the summary" in request.messages[-1].text
        (self.summaries if is_summary else self.requests).append(request)
        if size > self.window:
            raise ContextOverflow("The prompt is too long.")
        said = f"Summary {len(self.summaries)}." if is_summary else self.reply(request)
        content = [Text(text=said) if isinstance(said, str) else said]
        return Message(role="assistant", content=content, usage=Usage(input_tokens=size))


@pytest.fixture
def windowed():
    return Windowed


@pytest.fixture
def put(project):
    def put(path, text):
        (file := project / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    return put
