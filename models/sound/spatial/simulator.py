"""Simulated sound as an array records it, for the demo and the tests."""

from collections.abc import Mapping

import numpy as np
import scipy.fft

from models.sound.spatial.geometry import MicrophoneArray


def circle(microphones: int = 8, radius: float = 0.034) -> MicrophoneArray:
    angles = 2 * np.pi * np.arange(microphones) / microphones
    return MicrophoneArray(positions=(radius * np.column_stack([np.cos(angles), np.sin(angles)])).round(5).tolist())


def recorded(
    array: MicrophoneArray, sources: Mapping[float, np.ndarray], hall: np.ndarray, rate: int = 16_000, seed: int = 0
) -> np.ndarray:
    """Plane waves from the sources' azimuths, and the hall's sound from everywhere: (frames, channels)."""
    rng, hertz = np.random.default_rng(seed), scipy.fft.rfftfreq(len(hall), 1 / rate)
    # At each frequency the hall comes from another direction on the sphere, which makes it diffuse.
    around = array.leads(rng.uniform(0, 360, len(hertz))) * np.sqrt(1 - rng.uniform(-1, 1, (len(hertz), 1)) ** 2)
    waves = [(hall, around), *((sound, array.leads(np.array([azimuth]))) for azimuth, sound in sources.items())]
    mixed = sum(scipy.fft.rfft(sound)[:, None] * np.exp(2j * np.pi * hertz[:, None] * leads) for sound, leads in waves)
    samples = np.zeros((len(hall), len(array.positions)), np.float32)
    samples[:, np.subtract(array.channels, 1)] = scipy.fft.irfft(mixed, len(hall), axis=0)
    return samples
