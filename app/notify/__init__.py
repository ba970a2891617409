"""Events, and their delivery to recipients."""
