"""The working week of a whole plant: its asset list, the worklist and the report."""
