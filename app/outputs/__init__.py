"""Each section's state, for the plant's own systems."""
