"""The invariance check."""
