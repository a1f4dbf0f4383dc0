"""A tiny model, a hub on loopback, and an environment that leads only to those."""

import os
import shutil
import threading

import pytest

from tadka.providers.local import available
from tadka.providers.local.child import stop_children
from tests.providers.local.hub import Hub


@pytest.fixture(scope="session")
def tiny():
    if not available():
        lacking = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        lacking("the `local` extra is not installed")
    from tests.providers.local import tiny

    return tiny


@pytest.fixture(scope="session")
def built(tiny, tmp_path_factory):
    return tiny.build(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def model(built, tmp_path):
    return shutil.copy(built, tmp_path / "tiny.gguf")


@pytest.fixture
def hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield hub
        hub.flowing.set()
        hub.shutdown()


@pytest.fixture
def env(tiny, hub, tmp_path):
    yield {
        "HOME": str(tmp_path),
        "HF_ENDPOINT": hub.url,
        "TADKA_LOCAL_WINDOW": "256",
        # Threads that spin while they wait crawl when tests share the cores.
        "OMP_THREAD_LIMIT": "1",
    }
    stop_children()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / ".cache" / "tadka" / "models"
