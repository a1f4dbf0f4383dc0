"""What the daemon and its clients agree on: messages, events, methods and errors.

The models live in submodules, so that a client can use `version`, `address`, `framing` and
`codes` without the cost of importing pydantic.
"""

from tadka_protocol.version import PROTOCOL, VERSION

__all__ = ["PROTOCOL", "VERSION"]
