"""The draws container, name matching, and readers of samplers' objects and files."""
