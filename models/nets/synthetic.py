"""Synthetic faults: ways to spoil a healthy crop, so that a network learns to hear small changes."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage

from models.sound.features import RATE

_HEALTHY_SHARE = 0.3  # of a batch. With half, the drones of `corpus` score 2 points less


def _between(rng: Generator, low: float, high: float) -> float:
    """Evenly spread on a log scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _band(rng: Generator, crop: np.ndarray, octaves: tuple[float, float]) -> np.ndarray:
    """The crop's spectrum in a random band."""
    centre = rng.uniform(np.sqrt(60), np.sqrt(7_000)) ** 2
    width = 2 ** (rng.uniform(*octaves) / 2)
    spectrum: np.ndarray = fft.rfft(crop)
    spectrum[: int(centre / width * len(crop) / RATE)] = 0
    spectrum[int(centre * width * len(crop) / RATE) + 1 :] = 0
    return spectrum


def _phase(rng: Generator, length: int, hertz: float) -> np.ndarray:
    return np.arange(length, dtype=np.float32) * np.float32(hertz / RATE) + np.float32(rng.uniform())


def _hiss(rng: Generator, crop: np.ndarray) -> np.ndarray:
    """Noise with the crop's own spectrum in a band, so that every band is spoiled as audibly."""
    spectrum = np.abs(_band(rng, crop, (0.3, 1.5)))
    angles = rng.random(len(spectrum), np.float32) * np.float32(2 * np.pi)
    return np.asarray(fft.irfft(spectrum * (np.cos(angles) + 1j * np.sin(angles)), len(crop)))


def boost(rng: Generator, crop: np.ndarray) -> np.ndarray:
    return crop + _between(rng, 0.5, 2) * _hiss(rng, crop)


def cut(rng: Generator, crop: np.ndarray) -> np.ndarray:
    return crop - rng.uniform(0.3, 0.8) * fft.irfft(_band(rng, crop, (0.3, 1.5)), len(crop))


def tone(rng: Generator, crop: np.ndarray) -> np.ndarray:
    hertz = rng.uniform(np.sqrt(60), np.sqrt(7_000)) ** 2
    centre = int(hertz * len(crop) / RATE)
    near = np.abs(fft.rfft(crop)[max(0, centre - 60) : centre + 60])
    level = 2 * np.linalg.norm(near) / len(crop) * _between(rng, 0.5, 3)
    return crop + np.float32(level) * np.sin(2 * np.pi * _phase(rng, len(crop), hertz))


def clicks(rng: Generator, crop: np.ndarray) -> np.ndarray:
    hertz = _between(rng, 1.5, 120)
    decay = min(_between(rng, 0.001, 0.02), 0.2 / hertz)
    envelope = np.exp(-(_phase(rng, len(crop), hertz) % 1) / np.float32(hertz * decay))
    return crop + _between(rng, 0.3, 1.5) / envelope.std() ** 0.7 * envelope * _hiss(rng, crop)


def wobble(rng: Generator, crop: np.ndarray) -> np.ndarray:
    swing = np.sin(2 * np.pi * _phase(rng, len(crop), _between(rng, 1.5, 50)))
    return crop * (1 + _between(rng, 0.15, 0.7) * swing)


def pitch(rng: Generator, crop: np.ndarray) -> np.ndarray:
    factor = 2 ** (rng.choice([-1, 1]) * rng.uniform(0.08, 0.25))
    length = fft.next_fast_len(int(len(crop) / factor), real=True)
    return np.resize(fft.irfft(fft.rfft(crop), length) * (length / len(crop)), len(crop))


def add_impacts(rng: Generator, crop: np.ndarray) -> np.ndarray:
    """Impacts of a few milliseconds at most, regular or not, and no louder than the band that they ring in."""
    pace = RATE / _between(rng, 10, 300)
    count = int(len(crop) / pace) + 2
    times = pace * (np.arange(count) + rng.uniform()) if rng.random() < 0.5 else rng.uniform(0, count * pace, count)
    starts = times[times < len(crop)].astype(int)
    train = np.zeros(len(crop), np.float32)
    train[starts] = rng.lognormal(0, rng.uniform(), len(starts))
    ring = np.exp(-np.arange(256) / (RATE * _between(rng, 0.0003, 0.003))) * rng.normal(size=256)
    octaves = np.log2((fft.rfftfreq(len(crop), 1 / RATE) + 1) / rng.uniform(np.sqrt(300), np.sqrt(7_500)) ** 2)
    band = np.exp(-((octaves / rng.uniform(0.2, 0.8)) ** 2))  # of power
    own = ndimage.uniform_filter1d(np.abs(fft.rfft(crop)) ** 2, 301).clip(0) * band
    spectrum = fft.rfft(train) * fft.rfft(ring.astype(np.float32), len(crop)) * np.sqrt(own, dtype=np.float32)
    gain = _between(rng, 0.2, 1) * np.sqrt(own.sum() / (np.vdot(spectrum, spectrum).real + 1e-20))
    return np.asarray(crop + gain * fft.irfft(spectrum, len(crop)))


FAULTS: list[Callable[[Generator, np.ndarray], np.ndarray]] = [boost, cut, tone, clicks, wobble, pitch]
KINDS = 1 + len(FAULTS)  # the classes of one section: healthy, and each fault


def add_faults(rng: Generator, crops: np.ndarray, sections: np.ndarray) -> np.ndarray:
    """Give most of the crops a fault, in place. Returns their classes, `KINDS` for each section."""
    kinds = rng.integers(1, KINDS, len(crops)) * (rng.random(len(crops)) > _HEALTHY_SHARE)
    for row in np.flatnonzero(kinds):
        crops[row] = FAULTS[kinds[row] - 1](rng, crops[row])
    return sections * KINDS + kinds
