"""How a window becomes a network's input."""

import math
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


@dataclass(frozen=True)
class SampleInput:
    """For an encoder that makes its own features."""

    rate: int
    length: int  # samples in one segment

    def __call__(self, window: Window) -> list[np.ndarray]:
        """Evenly spaced segments that cover the window: one array (segments, samples). A short window repeats."""
        first, nominal = round((window.start - window.features.skipped) * self.rate), round(window.seconds * self.rate)
        samples = window.features.samples(self.rate)[max(0, first) : first + nominal]
        count = max(1, math.ceil(nominal / self.length - 0.05))
        starts = np.linspace(0, max(0, len(samples) - self.length), count).astype(int)
        return [samples[(starts[:, None] + np.arange(self.length)) % len(samples)].astype(np.float32, copy=False)]
