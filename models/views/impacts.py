"""Fast impacts, the commonest sign of a bad bearing or tooth. Frames of 32 ms smear them away, so these are of 8."""

import numpy as np
import scipy

from models.sound.features import Frontend
from models.sound.transforms import decibels, magnitudes, power

SHORT = Frontend(fft=128, hop=64, mels=16)
BACKGROUND = 15  # frames: a level that lasts 60 ms is no impact

_SHARPEST = 0.03  # of the frames
_CEILING = 10.0  # dB; no single impact counts for more in the envelope spectrum
_SEGMENT = 500  # frames: 2 s, over which a shaft's speed holds
_SLOWEST = 10  # Hz
_AROUND = 41  # lines of the envelope spectrum, which one must stand out from
_LINES = 3


def impacts(levels: np.ndarray) -> np.ndarray:
    """How sharp each band's impacts are, and how regular, in dB: (frames, 16) -> (1, 16 + 8)."""
    rises = levels.T.copy()
    rises -= scipy.ndimage.uniform_filter1d(rises, BACKGROUND)
    regularity = _regularity(rises)
    count = max(1, round(_SHARPEST * len(levels)))
    rises.partition(-count)
    return np.concatenate([rises[:, -count:].mean(axis=1), regularity / 2])[None]  # halved, the two vary alike


def _regularity(rises: np.ndarray) -> np.ndarray:
    """How far the highest lines of the envelope spectrum stand out, whatever their frequency, in pairs of bands."""
    bands, frames = rises.shape
    envelopes = power(np.minimum(rises, _CEILING))
    envelopes -= envelopes.mean(axis=1, keepdims=True)
    size = min(_SEGMENT, frames)
    count = round(frames / size)
    starts = (index * (frames - size) // max(1, count - 1) for index in range(count))
    spectra = (magnitudes(np.array([envelopes[:, start : start + size] for start in starts])) ** 2).sum(axis=0) + 1e-6
    spectra = spectra[:, int(_SLOWEST * size / SHORT.frames_per_second) :]
    spectra /= np.maximum(scipy.ndimage.uniform_filter1d(spectra, _AROUND), 1e-6)
    lines = spectra.reshape(bands // 2, 2, -1).mean(axis=1)
    lines.partition(-_LINES)
    return decibels(lines[:, -_LINES:].mean(axis=1))
