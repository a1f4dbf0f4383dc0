"""Names that every provider takes, made from any that a server gives."""

import hashlib
import re

_LONGEST, _LONGEST_SERVER = 64, 32


def server_prefix(server: str) -> str:
    """It holds no `__` but its own, so a name tells its server."""
    plain = re.sub(r"(?:[^a-zA-Z0-9-])+", "_", server).strip("_")
    fits = 0 < len(plain) <= _LONGEST_SERVER
    return f"mcp__{plain if fits else plain[: _LONGEST_SERVER - 8] + _digest(server)}__"


def full_name(prefix: str, name: str) -> str:
    """One that had to change ends in a digest, so it is distinct whatever else the server has."""
    plain = prefix + re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    fits = name and plain == prefix + name and len(plain) <= _LONGEST
    return plain if fits else f"{plain[: _LONGEST - 9]}_{_digest(name)}"


def _digest(name: str) -> str:
    return hashlib.sha256(ascii(name).encode()).hexdigest()[:8]
