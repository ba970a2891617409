"""How a window becomes a network's input."""

from dataclasses import dataclass

import numpy as np

from models.sound.features import Frontend, Window


@dataclass(frozen=True)
class NetworkInput:
    frontends: tuple[Frontend, ...]
    frames: int | None = None  # in one segment; None passes each window whole
    shift: float = 1.0  # frames between segments

    def __call__(self, window: Window) -> list[np.ndarray]:
        """One array (segments, frames, bins) for each frontend."""
        return [self._segments(window.spectrogram(f), f.frames(window.seconds)) for f in self.frontends]

    def _segments(self, spectrogram: np.ndarray, nominal: int) -> np.ndarray:
        if self.frames is None:
            return spectrogram[None]
        count = 1 + max(0, int((nominal - self.frames) / self.shift + 0.01))
        starts = np.linspace(0, max(0, len(spectrogram) - self.frames), count).round().astype(int)
        return spectrogram[(starts[:, None] + np.arange(self.frames)) % len(spectrogram)]
