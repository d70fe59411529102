"""Subjects, and the checks that their arguments enable."""
