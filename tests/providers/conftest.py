"""A provider for each wire."""

import pytest

from tests.providers.talk import WIRES, connect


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
