"""Recordings on disk: their formats, folders and times."""
