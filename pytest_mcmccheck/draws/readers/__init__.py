"""Readers, which convert objects and files to draws, and their registry."""
