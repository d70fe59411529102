"""Readers of chain files."""
