"""Views: the ways in which a window of sound becomes an embedding."""
