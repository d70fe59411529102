"""The agreement check."""
