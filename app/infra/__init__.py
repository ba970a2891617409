"""Storage, the broker, commits and child processes."""
