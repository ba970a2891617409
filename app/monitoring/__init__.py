"""What a section's scores add up to: its state, its alarms and its history."""
