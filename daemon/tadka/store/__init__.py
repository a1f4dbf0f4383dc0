"""Where sessions are kept."""

from tadka.store.sqlite import SqliteStore

__all__ = ["SqliteStore"]
