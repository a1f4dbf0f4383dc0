"""Files and processes on this machine."""

from tadka.workspace.local import LocalWorkspace

__all__ = ["LocalWorkspace"]
