"""The baseline check."""
