"""The thinning check."""
