"""What is wrong, how bad it is, and whether it has happened before. Never on an upload's path."""
