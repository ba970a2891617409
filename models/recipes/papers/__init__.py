"""Published systems, and the DCASE baselines."""
