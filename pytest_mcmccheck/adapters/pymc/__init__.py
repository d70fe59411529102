"""Adapters for PyMC models and step methods."""
