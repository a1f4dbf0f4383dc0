"""The engine: think, use tools, think. It does no I/O of its own and names no provider."""
