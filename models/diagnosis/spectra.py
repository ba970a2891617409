"""The measurements of one recording that every finding reads. Their axes are in Hz, whatever the sample rate."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import scipy
import soxr
from numpy.lib.stride_tricks import sliding_window_view

LONGEST = 10.0  # seconds of a recording that are analysed
CORNERS = 715 * 1.08 ** np.arange(44) - 700  # Hz: mel bands from 15 Hz to 19 kHz, 32 of them below 8 kHz
SLIP = 0.02  # of a frequency: what a bearing's slip and an inexact speed may move it by
LOG_STEP = 0.002  # of the natural logarithm of frequency, on an axis that a change of speed only shifts
_LOG_AXIS = np.exp(np.arange(np.log(4), np.log(21_000), LOG_STEP))  # Hz

_EDGE = 10  # bins; below it, any drift makes a peak
_HIGHEST_RATE = 48_000  # Hz; recordings far above it are resampled
_FRAME = 0.032  # seconds, for the levels of bands
_STRETCH = 8  # frames
_TONE_SEGMENT = 1.0  # seconds
_ENVELOPE_RATE = 4_096  # Hz
_CARRIER = 2_000  # Hz: the width of a band that is demodulated
_TONE_LIMIT = 4.0  # times the local magnitude; tones would beat with each other, and pass for impacts
_LANES = 4  # SciPy transforms this many rows in the time of one


@dataclass(frozen=True)
class Resolution:
    """Recordings compare only when they are measured alike."""

    top: float  # Hz
    segment: float  # seconds of envelope in one transform

    @classmethod
    def common(cls, rate: int, seconds: float, rpm: float | None = None) -> "Resolution":
        """Given the lowest rate and the shortest length. Longer segments would only resolve a bearing's slip."""
        wanted = max(2.0, 20 * 60 / rpm) if rpm else 2.0
        fitting = [length for length in (1.0, 2.0, 4.0, 8.0) if length <= 1.1 * min(seconds, wanted)]
        return cls(min(0.45 * rate, 20_000.0), max(fitting, default=1.0))


@dataclass(frozen=True)
class Lines:
    """Power spectra, one to a row, in which to look for narrow peaks."""

    power: np.ndarray  # (rows, bins)
    step: float  # Hz from bin to bin
    averages: float  # of independent periodograms

    @cached_property
    def hertz(self) -> np.ndarray:
        return self.step * np.arange(self.power.shape[1])

    @property
    def median_to_mean(self) -> float:
        return (1 - 1 / (9 * self.averages)) ** -3

    @cached_property
    def prominence(self) -> np.ndarray:
        """In dB over the noise around each bin."""
        return decibels(self.power / (self.median_to_mean * _running_median(self.power, 32, 0.06) + 1e-30))

    def sigmas(self, prominence: np.ndarray) -> np.ndarray:
        """How unlikely noise is to reach a prominence (Wilson and Hilferty's cube root)."""
        return 3 * np.sqrt(self.averages) * (10 ** (prominence / 30) - 1 + 1 / (9 * self.averages))

    def needed(self, sigmas: float) -> float:
        """The inverse of `sigmas`."""
        return float(30 * np.log10(1 - 1 / (9 * self.averages) + sigmas / (3 * np.sqrt(self.averages))))

    def around(self, hertz: float, share: float) -> slice:
        """The bins within a share of a frequency, and one more each way."""
        low = min(round(hertz * (1 - share) / self.step) - 1, len(self.hertz) - 1)
        return slice(max(0, low), min(round(hertz * (1 + share) / self.step) + 2, len(self.hertz)))

    def peaks(self, row: int, least: float) -> np.ndarray:
        """The bins of those that have at least that prominence, but for the ones at the ends."""
        highest = self.power[row] >= scipy.ndimage.maximum_filter1d(self.power[row], 7)
        return np.flatnonzero((highest & (self.prominence[row] >= least))[_EDGE:-1]) + _EDGE

    def peak(self, row: int, index: int) -> float:
        """The frequency of a peak, from a parabola through its bin and the two beside it."""
        before, at, after = decibels(self.power[row, index - 1 : index + 2]).tolist()
        bend = before - 2 * at + after
        return self.step * (index + (min(1, max(-1, (before - after) / (2 * bend))) if bend < 0 else 0))

    def highest(self, values: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """The highest of one row's values between each two corners; 0 past its end."""
        starts = np.minimum(np.round(corners / self.step).astype(int), len(values))
        return np.maximum.reduceat(np.append(values, 0), starts)[:-1]

    def ceiling(self, hertz: np.ndarray) -> np.ndarray:
        """(2, frequencies): the first row's highest level and prominence within the slip of each."""
        return self._ceilings.take(np.searchsorted(_LOG_AXIS, hertz) - 1, axis=1, mode="clip")

    @cached_property
    def _ceilings(self) -> np.ndarray:
        widened = scipy.ndimage.maximum_filter1d([self.power[0], self.prominence[0]], 3)
        power, prominence = (self.highest(values, _LOG_AXIS) for values in widened)
        return scipy.ndimage.maximum_filter1d([decibels(power), prominence], 2 * round(SLIP / LOG_STEP) + 1)


class Spectra:
    def __init__(self, samples: np.ndarray, rate: int, resolution: Resolution) -> None:
        samples = samples[: int(LONGEST * rate)].astype(np.float32)  # a copy, so that no long recording is held
        self.samples = soxr.resample(samples, rate, _HIGHEST_RATE) if rate > 1.25 * _HIGHEST_RATE else samples
        self.rate, self.resolution = _HIGHEST_RATE if rate > 1.25 * _HIGHEST_RATE else rate, resolution

    @property
    def bytes(self) -> int:
        """About what it holds once everything is measured."""
        return self.samples.nbytes + int(self.resolution.top * (32 + 24 * self.resolution.segment))

    @cached_property
    def corners(self) -> np.ndarray:
        """Of the bands, in Hz."""
        return CORNERS[: np.searchsorted(CORNERS, self.resolution.top, "right")]

    @cached_property
    def levels(self) -> np.ndarray:
        """(frames, bands): power."""
        power, step = _periodograms(self.samples, self.rate, _FRAME, 1, self.rate / 2)
        return np.add.reduceat(power, np.ceil(self.corners / step).astype(int), axis=1)[:, :-1] * step

    @cached_property
    def bands(self) -> np.ndarray:
        """Each band's mean level, in dB."""
        return decibels(self.levels.mean(axis=0))

    @cached_property
    def steady(self) -> np.ndarray:
        """The level that it passes half the time."""
        return decibels(np.median(self.levels, axis=0))

    @cached_property
    def loudest(self) -> np.ndarray:
        """The level that it passes a tenth of the time, in stretches long enough to even out noise."""
        return decibels(np.quantile(scipy.ndimage.uniform_filter1d(self.levels, _STRETCH, axis=0), 0.9, axis=0).clip(0))

    @cached_property
    def floor(self) -> np.ndarray:
        """The level between its tones."""
        bands = np.split(self.tones.power[0], (self.corners / self.tones.step).astype(int))[1:-1]
        return decibels(
            np.array([np.partition(band, len(band) // 2)[len(band) // 2] for band in bands]) * self.tones.median_to_mean
        )

    @cached_property
    def tones(self) -> Lines:
        power, step = _periodograms(self.samples, self.rate, _TONE_SEGMENT, 2, self.resolution.top)
        return Lines(power.mean(axis=0)[None], step, _independent(len(power)))

    @cached_property
    def carriers(self) -> list[tuple[float, float]]:
        """The bands whose envelopes are the rows of `envelope`: narrow ones, and then all of them together."""
        top = self.resolution.top
        lows = [
            low for low in (300, 1_000, 2_000, 3_000, 4_000, 5_000, *range(6_000, 20_000, 2_000)) if low < top - 1_000
        ]
        return [*((low, min(low + _CARRIER, top)) for low in lows), (lows[0], top)]

    @cached_property
    def envelope(self) -> Lines:
        """Impacts ring a resonance far above their rate, so they show in the spectrum of a band's envelope."""
        size = scipy.fft.next_fast_len(len(self.samples), real=True)
        seconds = size / self.rate
        spectrum = scipy.fft.rfft(self.samples, size)[: int(self.resolution.top * seconds) + 1]
        magnitude = np.abs(spectrum)
        local = _running_median(magnitude[None], round(100 * seconds), 0)[0]
        spectrum *= 1 / (np.maximum(local, magnitude / _TONE_LIMIT) + 1e-30)
        points = scipy.fft.next_fast_len(round(_ENVELOPE_RATE * seconds))
        bands = np.zeros((len(self.carriers) - 1, points), spectrum.dtype)
        for row, (low, high) in zip(bands, self.carriers, strict=False):
            band = spectrum[int(low * seconds) : int(high * seconds)]
            row[: len(band)] = band
        envelopes = np.abs(scipy.fft.ifft(bands, norm="ortho", overwrite_x=True))
        envelopes = np.vstack([envelopes, envelopes.mean(axis=0)])[:, : points * len(self.samples) // size]
        envelopes -= envelopes.mean(axis=1, keepdims=True)
        power, step = _periodograms(envelopes, points / seconds, self.resolution.segment, 2, 0.9 * _CARRIER)
        return Lines(power.mean(axis=1), step, _independent(power.shape[1]))

    @cached_property
    def pattern(self) -> np.ndarray:
        """(2, steps): the clear lines of the spectrum and of the envelope, on the logarithmic axis."""
        corners = _LOG_AXIS[(_LOG_AXIS > 8) & (_LOG_AXIS < 5_000)]
        rows = [
            lines.highest(np.maximum(lines.prominence[-1] - lines.needed(4), 0), corners)
            for lines in (self.tones, self.envelope)
        ]
        return np.sqrt(scipy.ndimage.uniform_filter1d(np.array(rows), 3).clip(0).round(3))


def decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + 1e-20)


def _periodograms(
    signal: np.ndarray, rate: float, seconds: float, padding: int, top: float
) -> tuple[np.ndarray, float]:
    """(..., segments, bins): power density up to `top` Hz, in half-overlapping segments. Also the step between bins."""
    length = min(round(seconds * rate), signal.shape[-1])
    window = _hann(length)
    segments = sliding_window_view(signal, length, axis=-1)[..., :: length // 2, :]
    size = scipy.fft.next_fast_len(padding * round(seconds * rate), real=True)
    count, step = math.prod(segments.shape[:-1]), rate / size
    padded = np.zeros((count + -count % _LANES, size), np.float32)
    np.multiply(segments, window, out=padded[:count].reshape(*segments.shape[:-1], size)[..., :length])
    parts = scipy.fft.rfft(padded)[:count, : int(top / step)].view(np.float32)
    np.square(parts, out=parts)  # in place, since fresh memory costs as much as the transform
    power = parts[:, ::2] + parts[:, 1::2]
    power *= np.float32(2 / (rate * (window**2).sum()))
    return power.reshape(*segments.shape[:-1], -1), step


@lru_cache(8)
def _hann(length: int) -> np.ndarray:
    return np.hanning(length).astype(np.float32)


def _independent(segments: int) -> float:
    return 1 + 0.95 * (segments - 1)


def _running_median(rows: np.ndarray, reach: int, share: float) -> np.ndarray:
    """Over `reach` bins either way, or that share of the frequency if it is more. Taken at knots, for speed."""
    bins, knots, spans = rows.shape[1], [0], []
    while knots[-1] < bins:
        spans.append(max(reach, int(share * knots[-1])))
        knots.append(knots[-1] + spans[-1])
    windows = (rows[:, max(0, knot - span) : knot + span] for knot, span in zip(knots, spans, strict=False))
    medians = np.array([np.partition(w, w.shape[1] // 2, axis=1)[:, w.shape[1] // 2] for w in windows]).T
    return np.array([np.interp(np.arange(bins), knots[:-1], row) for row in medians], np.float32)
