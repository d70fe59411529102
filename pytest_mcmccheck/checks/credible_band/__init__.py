"""The credible-band check."""
