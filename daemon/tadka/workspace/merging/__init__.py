"""Committing, merging and dropping the work in a checkout. Nothing here knows of a session.

Every function blocks, and raises `GitError` with a message that is fit to show.
"""
