"""Several microphones: where a sound comes from, and listening in one direction."""
