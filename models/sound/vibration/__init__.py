"""Vibration in its own units: indicators and zones, which need no model."""
