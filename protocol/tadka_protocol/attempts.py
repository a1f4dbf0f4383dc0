"""The limit on attempts, for clients that do without pydantic too."""

MAX_ATTEMPTS = 16
