"""Where sound comes from."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
import scipy

from models.sound.spatial import frames
from models.sound.spatial.geometry import MicrophoneArray, turn
from models.sound.streams import Stream

STEP = 5  # degrees
AZIMUTHS = np.arange(0, 360, STEP)

_CHUNKS = 10  # of about a second each
_BAND = 250, 7_500  # Hz
_LOADING = 0.01
_ONSET = 4.0  # times a bin's median power
_CHANCE = 0.003  # that diffuse sound passes for a plane wave
_SPREAD = 7.0  # degrees, by which a map is smoothed
_APART = 40  # degrees; nearer peaks are one source to a small array
_AS_LIKELY = 0.7  # of the highest peak


@lru_cache(16)
def _whitened(array: MicrophoneArray, rate: int) -> tuple[slice, np.ndarray, np.ndarray]:
    """The bins that count, what makes diffuse sound white in them, and the unit steering vectors after that."""
    hertz = frames.frequencies(rate)
    bins = slice(*np.searchsorted(hertz, _BAND))
    whitener = np.linalg.inv(np.linalg.cholesky(array.diffuse_coherence(hertz[bins], _LOADING)))
    steering = array.steering(hertz[bins], AZIMUTHS) @ whitener.swapaxes(1, 2)
    steering /= np.linalg.norm(steering, axis=2, keepdims=True)
    return bins, whitener.astype(np.complex64), steering.conj().astype(np.complex64)


def direction_map(stream: Stream, array: MicrophoneArray) -> np.ndarray:
    """The share of a recording's direct sound that comes from each of `AZIMUTHS`; all 0 if it has none.

    Each cell of the STFT that is a plane wave has one vote, however loud it is. Only onsets count, since their echoes
    have not arrived yet. So a machine that strokes now and then is found as well as a steady one.
    """
    if stream.channels != len(array.positions):
        return np.zeros(len(AZIMUTHS))
    bins, whitener, steering = _whitened(array.aimed(None), stream.rate)
    spectra = np.concatenate([c[bins] for c, _ in islice(frames.chunks(stream, array.channels), _CHUNKS)], axis=2)
    power = frames.powers(spectra).sum(axis=1)
    onsets = power > _ONSET * np.median(power, axis=1, keepdims=True)
    # Each bin's onsets go first, so that one product serves all bins.
    order = np.argsort(~onsets, axis=1, kind="stable")[:, : int(np.quantile(onsets.sum(axis=1), 0.9)) + 1]
    cells = whitener @ np.take_along_axis(spectra, order[:, None], axis=2)
    with np.errstate(all="ignore"):
        match = frames.powers(steering @ (cells / np.linalg.norm(cells, axis=1, keepdims=True)))
        direct = np.maximum(0, 1 - match.max(axis=1)) ** (len(array.channels) - 1) < _CHANCE
    votes = np.bincount(match.argmax(axis=1)[direct & np.take_along_axis(onsets, order, 1)], minlength=len(AZIMUTHS))
    return scipy.ndimage.gaussian_filter1d(votes / max(1, votes.sum()), _SPREAD / STEP, mode="wrap")


def lasting(maps: Sequence[np.ndarray]) -> np.ndarray:
    """What most recordings share. The hall's sources come and go, and the machine is always there."""
    return np.quantile(maps, 0.25, axis=0)


def sources(shares: np.ndarray, array: MicrophoneArray) -> list[float]:
    """The likeliest azimuth in a map, and then any that are about as likely."""
    found: list[float] = []
    for index in np.argsort(-shares, kind="stable"):
        azimuth = float(AZIMUTHS[index])
        if found and shares[index] <= _AS_LIKELY * shares.max():
            break
        is_peak = shares[index] >= max(shares[index - 1], shares[(index + 1) % len(shares)])
        if is_peak and not any(_alike(array, azimuth, other) for other in found):
            found.append(azimuth)
    return found


def _alike(array: MicrophoneArray, azimuth: float, other: float) -> bool:
    """Microphones in a line cannot tell a direction from its mirror image, and need not."""
    leads = array.leads(np.array([azimuth, other, other + STEP + 1, other - STEP - 1]))
    apart = np.abs(leads[0] - leads[1]).max(), np.abs(leads[2:] - leads[1]).max()
    return abs(turn(other, azimuth)) < _APART or bool(apart[0] <= apart[1])
