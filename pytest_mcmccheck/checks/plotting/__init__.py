"""Plotting code that several checks use. Matplotlib is imported only when a plot is drawn."""
