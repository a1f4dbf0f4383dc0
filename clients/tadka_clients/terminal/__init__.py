"""The terminal client. Like the commands, it does without pydantic, so that it starts fast."""
