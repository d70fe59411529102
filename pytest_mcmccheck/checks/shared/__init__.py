"""Code that several checks use."""
