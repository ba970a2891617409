"""The transforms that the views, the diagnosis and the speech detector share. Time is the last axis of their input."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import scipy.fft

_DECIBELS = 10 / math.log(10)  # for each unit of the natural logarithm
_WHITENED = 100  # Hz either way, over which the noise floor is taken
_TONE_LIMIT = 4.0  # times the floor's magnitude; tones would beat with each other, and pass for impacts


def decibels(power: np.ndarray, floor: float = 1e-10) -> np.ndarray:
    levels = np.log(power + floor)
    levels *= _DECIBELS
    return levels


def power(levels: np.ndarray) -> np.ndarray:
    return np.exp(levels * (1 / _DECIBELS))


def magnitudes(frames: np.ndarray) -> np.ndarray:
    """With no window: (..., samples) -> (..., samples // 2 + 1)"""
    return np.abs(scipy.fft.rfft(frames.astype(np.float32, copy=False)))


@lru_cache(32)
def hann(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1].astype(np.float32)


def stft(samples: np.ndarray, size: int, hop: int, padded: bool = False, fft: int | None = None) -> np.ndarray:
    """Complex, with a Hann window: (..., samples) -> (..., frames, (fft or size) // 2 + 1).

    Only whole frames count, unless it is `padded` with the zeros that `istft` needs to restore both ends.
    SciPy's `ShortTimeFFT` gives the same, but a frame at a time, which is too slow for an upload.
    """
    if padded:
        ends = size - hop, size - hop + -samples.shape[-1] % hop
        samples = np.pad(samples, [(0, 0)] * (samples.ndim - 1) + [ends])
    return np.asarray(scipy.fft.rfft(framed(samples, size, hop) * hann(size), fft))


def framed(samples: np.ndarray, size: int, hop: int) -> np.ndarray:
    """Whole frames that share their memory: (..., samples) -> (..., frames, size)."""
    samples = np.ascontiguousarray(samples, np.float32)
    shape = *samples.shape[:-1], (samples.shape[-1] - size) // hop + 1, size
    strides = *samples.strides[:-1], hop * samples.itemsize, samples.itemsize
    return np.ndarray(shape, np.float32, samples, strides=strides)


def istft(spectra: np.ndarray, hop: int, length: int) -> np.ndarray:
    """The inverse of a padded `stft` whose size is even, and two or more hops: (..., frames, bins) -> (..., length)."""
    *channels, count, bins = spectra.shape
    window = hann(2 * (bins - 1)).reshape(-1, hop)
    frames = scipy.fft.irfft(spectra).reshape(*channels, count, *window.shape) * (window / (window**2).sum(axis=0))
    whole = count - len(window) + 1  # hops that every overlapping frame covers
    samples = sum(frames[..., first : first + whole, -1 - first, :] for first in range(len(window)))
    return np.reshape(samples, (*channels, -1))[..., :length]


def envelopes(
    samples: np.ndarray, rate: int, bands: Sequence[tuple[float, float]], whiten: bool = False
) -> tuple[np.ndarray, float]:
    """The amplitude of each band's analytic signal, (bands, points), and its rate: twice the widest band, or more.

    It has the samples' unit, unless they are whitened first, which keeps tones and loud bands from hiding impacts.
    """
    size = scipy.fft.next_fast_len(len(samples), real=True)
    seconds = size / rate
    spectrum = scipy.fft.rfft(samples, size)[: int(max(high for _, high in bands) * seconds) + 1]
    if whiten:
        magnitude = np.abs(spectrum)
        floor = running_median(magnitude[None], max(1, round(_WHITENED * seconds)))[0]
        spectrum /= np.maximum(floor, magnitude / _TONE_LIMIT) + 1e-30
    points = scipy.fft.next_fast_len(math.ceil(2 * max(high - low for low, high in bands) * seconds))
    shifted = np.zeros((len(bands), points), spectrum.dtype)
    for row, (low, high) in zip(shifted, bands, strict=True):
        band = spectrum[int(low * seconds) : int(high * seconds)]
        row[: len(band)] = band
    analytic = scipy.fft.ifft(shifted, overwrite_x=True)[:, : points * len(samples) // size]
    return np.abs(analytic) * (2 * points / size), points / seconds


def running_median(rows: np.ndarray, reach: int, share: float = 0.0) -> np.ndarray:
    """Over `reach` bins either way, or that share of the frequency if it is more. Taken at knots, for speed."""
    bins, knots, spans = rows.shape[1], [0], []
    while knots[-1] < bins:
        spans.append(max(reach, int(share * knots[-1])))
        knots.append(knots[-1] + spans[-1])
    windows = (rows[:, max(0, knot - span) : knot + span] for knot, span in zip(knots, spans, strict=False))
    medians = np.array([np.partition(w, w.shape[1] // 2, axis=1)[:, w.shape[1] // 2] for w in windows]).T
    return np.array([np.interp(np.arange(bins), knots[:-1], row) for row in medians], np.float32)
