"""The full-conditional check."""
