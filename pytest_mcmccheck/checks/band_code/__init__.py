"""The band-code check."""
