"""The convergence check."""
