"""Spectrograms. Training and serving both use this code, so the two cannot drift apart."""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar, Literal

import numpy as np
import soxr

from models.sound.audio import MIN_SECONDS, Audio
from models.sound.transforms import decibels, stft

RATE = 16_000
_CHUNK = 1 << 17  # samples transformed at a time: fits the cache, and bounds memory
_BLOCK = 16  # mel filters applied at a time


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
        filters = _filters(self)
        out = np.empty((*samples.shape[:-1], (samples.shape[-1] - self.fft) // self.hop + 1, self.bins), np.float32)
        step = max(1, _CHUNK // (self.fft * math.prod(out.shape[1:-1])))  # clips of a batch, or frames of one clip
        for start in range(0, len(out), step):
            chunk = (
                samples[start : start + step]
                if samples.ndim > 1
                else samples[start * self.hop : self.samples(start + step)]
            )
            spectrum = np.abs(stft(chunk, self.fft, self.hop)).reshape(-1, self.fft // 2 + 1)
            if self.scale == "decibels":
                spectrum *= spectrum
            levels = out[start : start + step].reshape(len(spectrum), -1)
            for bins, mels, weights in filters:
                np.matmul(spectrum[:, bins], weights, out=levels[:, mels])
            if not filters:
                levels[:] = spectrum
        return decibels(out, self.floor) if self.scale == "decibels" else out


@cache
def _filters(frontend: Frontend) -> list[tuple[slice, slice, np.ndarray]]:
    """The mel filters, as the blocks of their matrix that are not zero."""
    hertz, edges = np.fft.rfftfreq(frontend.fft, 1 / frontend.rate), frontend.edges()
    blocks = []
    for first in range(0, frontend.mels or 0, _BLOCK):
        last = min(first + _BLOCK, frontend.bins)
        bins = slice(*np.searchsorted(hertz, edges[[first, last + 1]]).tolist())
        triangles = [np.interp(hertz[bins], edges[i : i + 3], [0, 1, 0]) for i in range(first, last)]
        blocks.append((bins, slice(first, last), np.stack(triangles, axis=1).astype(np.float32)))
    return blocks


@dataclass
class Features:
    """A clip with the spectrograms made of it so far, which its windows and views share."""

    shortest: ClassVar[float] = 0.5  # seconds; a shorter clip is repeated

    audio: Audio
    skipped: float = 0.0  # seconds that were dropped from its start; times count from before them
    _samples: dict[int, np.ndarray] = field(default_factory=dict)
    _spectrograms: dict[Frontend, np.ndarray] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return self.skipped + self.audio.seconds

    def samples(self, rate: int) -> np.ndarray:
        if rate not in self._samples:
            samples = self.audio.samples
            if rate != self.audio.rate:
                samples = soxr.resample(samples, self.audio.rate, rate)
            self._samples[rate] = samples if len(samples) >= int(self.shortest * rate) else np.resize(samples, rate)
        return self._samples[rate]

    def spectrogram(self, frontend: Frontend) -> np.ndarray:
        if frontend not in self._spectrograms:
            self._spectrograms[frontend] = frontend(self.samples(frontend.rate))
        return self._spectrograms[frontend]

    def windows(self, seconds: float, at_most: int | None = None) -> list["Window"]:
        """Evenly spaced windows that cover the clip, or `at_most` of them that sample it."""
        count = max(1, math.ceil(self.seconds / seconds - 0.05))
        count = min(count, at_most or count)
        step = max(0.0, self.seconds - seconds) / max(1, count - 1)
        return [Window(self, index * step, seconds) for index in range(count)]


def fills(seconds: float, length: float) -> bool:
    """Whether a clip is long enough to count as a window of this length."""
    return seconds >= MIN_SECONDS * length


@dataclass(frozen=True)
class Window:
    """A stretch of a clip. Only windows of one length are compared with each other."""

    features: Features
    start: float
    seconds: float
    summaries: dict[str, np.ndarray] = field(default_factory=dict)  # what views have made of it so far

    def spectrogram(self, frontend: Frontend) -> np.ndarray:
        first = round((self.start - self.features.skipped) * frontend.frames_per_second)
        return self.features.spectrogram(frontend)[max(0, first) : first + frontend.frames(self.seconds)]
