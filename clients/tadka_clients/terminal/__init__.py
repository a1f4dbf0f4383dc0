"""The terminal client. Like the commands, it does without pydantic, so that it starts fast.

`start` puts it together. `keys` and `view` sit on top of `app`, which holds the parts: the
`screen`, the session's `follower` with its `transcript`, the `draft`, `answers` and `commands`.
`board/` is the overview of all sessions, which takes turns with the conversation on the terminal.
The `pager` and `review/` cover either for a while.
"""
