"""Times and memory, beside a peer and at large sizes."""
