"""Committing, merging and discarding a session's work. `workspace/merging/` has the git side."""
