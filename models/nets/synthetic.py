"""Synthetic faults: ways to spoil a healthy crop, so that a network learns to hear small changes."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import fft

from models.features import RATE


def _between(chance: Generator, low: float, high: float) -> float:
    """Evenly spread on a log scale."""
    return float(np.exp(chance.uniform(np.log(low), np.log(high))))


def _band(chance: Generator, crop: np.ndarray, octaves: tuple[float, float]) -> np.ndarray:
    """What the crop holds in a random band."""
    centre = chance.uniform(np.sqrt(60), np.sqrt(7_000)) ** 2
    width = 2 ** (chance.uniform(*octaves) / 2)
    spectrum = fft.rfft(crop)
    spectrum[: int(centre / width * len(crop) / RATE)] = 0
    spectrum[int(centre * width * len(crop) / RATE) + 1 :] = 0
    return np.asarray(fft.irfft(spectrum, len(crop)))


def _phase(chance: Generator, length: int, hertz: float) -> np.ndarray:
    return np.arange(length, dtype=np.float32) * np.float32(hertz / RATE) + np.float32(chance.uniform())


def _hiss(chance: Generator, crop: np.ndarray) -> np.ndarray:
    """Noise with the crop's own spectrum in a band, so that every band is spoiled as audibly."""
    spectrum = np.abs(fft.rfft(_band(chance, crop, (0.3, 1.5))))
    angles = chance.random(len(spectrum), np.float32) * np.float32(2 * np.pi)
    return np.asarray(fft.irfft(spectrum * (np.cos(angles) + 1j * np.sin(angles)), len(crop)))


def boost(chance: Generator, crop: np.ndarray) -> np.ndarray:
    return crop + _between(chance, 0.5, 2) * _hiss(chance, crop)


def cut(chance: Generator, crop: np.ndarray) -> np.ndarray:
    return crop - chance.uniform(0.3, 0.8) * _band(chance, crop, (0.3, 1.5))


def tone(chance: Generator, crop: np.ndarray) -> np.ndarray:
    hertz = chance.uniform(np.sqrt(60), np.sqrt(7_000)) ** 2
    centre = int(hertz * len(crop) / RATE)
    near = np.abs(fft.rfft(crop)[max(0, centre - 60) : centre + 60])
    level = 2 * np.linalg.norm(near) / len(crop) * _between(chance, 0.5, 3)
    return crop + np.float32(level) * np.sin(2 * np.pi * _phase(chance, len(crop), hertz))


def clicks(chance: Generator, crop: np.ndarray) -> np.ndarray:
    hertz = _between(chance, 1.5, 120)
    decay = min(_between(chance, 0.001, 0.02), 0.2 / hertz)
    envelope = np.exp(-(_phase(chance, len(crop), hertz) % 1) / np.float32(hertz * decay))
    return crop + _between(chance, 0.3, 1.5) / envelope.std() ** 0.7 * envelope * _hiss(chance, crop)


def wobble(chance: Generator, crop: np.ndarray) -> np.ndarray:
    swing = np.sin(2 * np.pi * _phase(chance, len(crop), _between(chance, 1.5, 50)))
    return crop * (1 + _between(chance, 0.15, 0.7) * swing)


def pitch(chance: Generator, crop: np.ndarray) -> np.ndarray:
    factor = 2 ** (chance.choice([-1, 1]) * chance.uniform(0.08, 0.25))
    length = fft.next_fast_len(int(len(crop) / factor), real=True)
    return np.resize(fft.irfft(fft.rfft(crop), length) * (length / len(crop)), len(crop))


FAULTS: list[Callable[[Generator, np.ndarray], np.ndarray]] = [boost, cut, tone, clicks, wobble, pitch]
