"""The embedded model: llama.cpp in a child process, with no key and no server to set up."""

from tadka.providers.local.names import STARTER
from tadka.providers.local.provider import Local, available

__all__ = ["STARTER", "Local", "available"]
