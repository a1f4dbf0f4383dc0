"""Trying one task in several worktrees at once, and naming the best attempt that passed."""
