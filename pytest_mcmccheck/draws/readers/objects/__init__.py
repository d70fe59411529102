"""Readers of Python objects: containers and the results of sampling libraries."""
