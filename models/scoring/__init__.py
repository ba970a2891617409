"""A stored model, and its verdict on a clip."""
