"""`/changes`: walking through a session's hunks, to keep or revert each.

`walk` is the screen and its keys. `steps` talks to the daemon, and keeps the `hunks` with the
user's place among them. `guard` tells a command from typing, `rows` draws a hunk, and `editor`
opens its file.
"""
