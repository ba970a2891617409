"""What is normal for a section: its usable clips, its domains and its calibration."""
