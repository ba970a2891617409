"""An upload's way from its bytes to its rows."""
