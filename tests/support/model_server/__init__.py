"""A scripted model that speaks the real wires over loopback, and refuses what the services do."""

from tests.support.model_server.script import Call, Heard, Reply, Result, Said, call
from tests.support.model_server.server import ModelServer

__all__ = ["Call", "Heard", "ModelServer", "Reply", "Result", "Said", "call"]
