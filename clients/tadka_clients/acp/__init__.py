"""The Agent Client Protocol, version 1, as one more thin client of the daemon."""
