"""Slash commands. The daemon serves them, so every client has them."""
