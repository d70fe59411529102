"""Conversion of named columns, from a data frame or a text file, to draws."""
