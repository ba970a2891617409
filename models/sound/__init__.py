"""Audio: decoding it, its spectrograms, and simulated machines."""
