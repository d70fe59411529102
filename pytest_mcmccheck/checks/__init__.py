"""The checks, each in its own package or module."""
