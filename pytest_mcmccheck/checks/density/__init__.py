"""The density check."""
