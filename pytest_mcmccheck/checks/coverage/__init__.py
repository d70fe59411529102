"""The predictive coverage check."""
