"""The git worktrees that Tadka makes for sessions: making, filling, restoring and removing them."""
