"""Spectrograms. Training and serving both use this code, so the two cannot drift apart."""

from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from models.audio import Audio

RATE = 16_000
_CHUNK = 1 << 17  # samples transformed at a time: fits the cache, and bounds memory


@dataclass(frozen=True)
class Frontend:
    """How samples become a spectrogram. Manifests store it."""

    fft: int
    hop: int
    mels: int | None  # None keeps the FFT's own bins
    low: float = 50.0
    high: float = 7_500.0  # above this, resamplers disagree
    rate: int = RATE
    scale: Literal["decibels", "magnitude"] = "decibels"
    floor: float = 1e-10

    @property
    def frames_per_second(self) -> float:
        return self.rate / self.hop

    @property
    def bins(self) -> int:
        return self.mels or self.fft // 2 + 1

    def frames(self, seconds: float) -> int:
        return (round(seconds * self.rate) - self.fft) // self.hop + 1

    def samples(self, frames: int) -> int:
        return self.fft + (frames - 1) * self.hop

    def edges(self) -> np.ndarray:
        """The corners of the mel triangles, in Hz: (mels + 2,)."""
        return np.geomspace(self.low + 700, self.high + 700, self.bins + 2) - 700

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """(..., samples) -> (..., frames, bins)"""
        taper, filters = _tables(self)
        frames = sliding_window_view(samples, self.fft, axis=-1)[..., :: self.hop, :]
        out = np.empty((*frames.shape[:-1], self.bins), np.float32)
        step = max(1, _CHUNK // frames[0].size)
        for start in range(0, len(frames), step):
            spectrum = np.abs(fft.rfft(frames[start : start + step] * taper, overwrite_x=True))
            if self.scale == "decibels":
                spectrum *= spectrum
            out[start : start + step] = spectrum @ filters if self.mels else spectrum
        return decibels(out, self.floor) if self.scale == "decibels" else out


def decibels(power: np.ndarray, floor: float = 1e-10) -> np.ndarray:
    return np.log(power + floor) * np.float32(10 / np.log(10))


def power(levels: np.ndarray) -> np.ndarray:
    return np.exp(levels * np.float32(np.log(10) / 10))


@cache
def _tables(frontend: Frontend) -> tuple[np.ndarray, np.ndarray]:
    taper = np.hanning(frontend.fft + 1)[:-1].astype(np.float32)
    if not frontend.mels:
        return taper, np.empty(0)
    hertz, edges = fft.rfftfreq(frontend.fft, 1 / frontend.rate), frontend.edges()
    triangles = [np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(frontend.mels)]
    return taper, np.stack(triangles, axis=1).astype(np.float32)


@dataclass
class Sound:
    """A clip with the spectrograms made of it so far, which its windows and views share."""

    audio: Audio
    _samples: dict[int, np.ndarray] = field(default_factory=dict)
    _spectrograms: dict[Frontend, np.ndarray] = field(default_factory=dict)

    def samples(self, rate: int) -> np.ndarray:
        if rate not in self._samples:
            samples = self.audio.samples
            if rate != self.audio.rate:
                samples = soxr.resample(samples, self.audio.rate, rate)
            self._samples[rate] = samples if len(samples) >= rate // 2 else np.resize(samples, rate)
        return self._samples[rate]

    def spectrogram(self, frontend: Frontend) -> np.ndarray:
        if frontend not in self._spectrograms:
            self._spectrograms[frontend] = frontend(self.samples(frontend.rate))
        return self._spectrograms[frontend]

    def windows(self, seconds: float, at_most: int | None = None) -> list["Window"]:
        """Evenly spaced windows that cover the clip, or `at_most` of them that sample it."""
        count = max(1, int(np.ceil(self.audio.seconds / seconds - 0.05)))
        starts = np.linspace(0, max(0.0, self.audio.seconds - seconds), min(count, at_most or count))
        return [Window(self, float(start), seconds) for start in starts]


@dataclass(frozen=True)
class Window:
    """A stretch of a clip. Only windows of one length are compared with each other."""

    sound: Sound
    start: float
    seconds: float
    summaries: dict[str, np.ndarray] = field(default_factory=dict)  # what views have made of it so far

    def spectrogram(self, frontend: Frontend) -> np.ndarray:
        first = int(self.start * frontend.frames_per_second)
        return self.sound.spectrogram(frontend)[first : first + frontend.frames(self.seconds)]
