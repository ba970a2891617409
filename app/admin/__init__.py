"""Backups, and the background tasks."""
