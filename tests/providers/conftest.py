"""The scripted server, and a provider for each wire."""

import pytest

from tests.providers.talk import WIRES, connect
from tests.support.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture(params=WIRES)
def wire(request):
    return request.param


@pytest.fixture
def provider(server, wire):
    return connect(server, wire)


@pytest.fixture
def chat(server):
    return connect(server, "openai")


@pytest.fixture
def claude(server):
    return connect(server, "anthropic")
