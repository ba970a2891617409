"""Stored clips, and how long their audio is kept."""
