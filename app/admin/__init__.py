"""Backups, and the chores that time brings."""
