"""The board: a full-screen overview of all sessions, from which each can be acted on.

`keys` and `view` sit on top of `app`, which holds the `overview` of the sessions, the `selection`
and the open `sheet`. The keys lead to `actions`, `inbox` and `prompts`, and `table` draws the rows.
"""
