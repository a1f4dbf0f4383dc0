"""Reviewing a session's work: its hunks, keeping and reverting them, and comments."""
