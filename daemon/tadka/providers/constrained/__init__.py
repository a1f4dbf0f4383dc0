"""Constrained decoding: a small model may write only a valid next step, as one JSON object."""
