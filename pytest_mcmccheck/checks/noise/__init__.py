"""The noise-model check."""
