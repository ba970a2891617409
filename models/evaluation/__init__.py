"""Comparing methods on labelled clips, with no server."""
