"""The networks of the published systems, and of the DCASE baselines."""
