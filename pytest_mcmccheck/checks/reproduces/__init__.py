"""The posterior predictive check."""
