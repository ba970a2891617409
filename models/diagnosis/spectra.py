"""The measurements of one recording that every finding reads. Their axes are in Hz, whatever the sample rate."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.fft
import scipy.ndimage
import soxr

from models.sound.spectrum import FLOOR, Spectrum
from models.sound.transforms import decibels, envelopes, hann, stft
from models.sound.units import GRAVITY

LONGEST = 10.0  # seconds of a recording that are analysed
FEWEST_SAMPLES = 128  # with fewer, a spectrum has no room for a line and the noise around it
EDGES = 715 * 1.08 ** np.arange(44) - 700  # Hz: mel bands from 15 Hz to 19 kHz, 32 of them below 8 kHz
SLIP = 0.02  # of a frequency: what a bearing's slip and an inexact speed may move it by
LOG_STEP = 0.002  # of the natural logarithm of frequency, on an axis that a change of speed only shifts
_LOG_AXIS = np.exp(np.arange(np.log(4), np.log(21_000), LOG_STEP))  # Hz

_HIGHEST_RATE = 48_000  # Hz; recordings above it are resampled
_FRAME, _SMOOTHED = 0.032, 8  # seconds, for the levels of bands; and frames that even out their noise
_CARRIER = 2_000  # Hz: the width of a band that is demodulated
_LOWEST_CARRIER = 300  # Hz; below it lie the shaft's own tones
_SEGMENTS = 2.0 ** np.arange(-4, 4)  # seconds
_VELOCITY_TOP = 1_000.0  # Hz, as in ISO 20816


@dataclass(frozen=True)
class Resolution:
    """Recordings compare only when they are measured alike."""

    top: float  # Hz
    segment: float  # seconds of envelope in one transform

    @classmethod
    def common(cls, rate: int, seconds: float, rpm: float | None = None) -> "Resolution":
        """Given the lowest rate and the shortest length. Longer segments would only resolve a bearing's slip."""
        wanted = max(2.0, 20 * 60 / rpm) if rpm else 2.0
        fitting = [
            float(length) for length in _SEGMENTS if length <= max(1.1 * min(seconds, wanted), min(1, 1.2 * seconds))
        ]
        return cls(min(0.45 * rate, 20_000.0), max(fitting, default=_SEGMENTS[0]))


class Spectra:
    def __init__(self, samples: np.ndarray, rate: int, resolution: Resolution, unit: str | None = None) -> None:
        """`unit` is `g` or `mm/s` for vibration, and None for sound."""
        samples = samples[: int(LONGEST * rate)].astype(np.float32)  # a copy, so that no long recording is held
        self.rate, self.resolution, self.unit = min(rate, _HIGHEST_RATE), resolution, unit
        self.samples = soxr.resample(samples, rate, self.rate) if rate > self.rate else samples

    @property
    def bytes(self) -> int:
        """About what it holds once everything is measured."""
        return self.samples.nbytes + int(
            self.resolution.top * (32 + 24 * self.resolution.segment + 160 * bool(self.unit))
        )

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @cached_property
    def edges(self) -> np.ndarray:
        """Of the bands, in Hz."""
        edges = EDGES[: np.searchsorted(EDGES, self.resolution.top, "right")]
        return edges if len(edges) > 1 else np.array([EDGES[0], self.resolution.top])

    @cached_property
    def levels(self) -> np.ndarray:
        """(frames, bands): power."""
        size = scipy.fft.next_fast_len(max(32, round(_FRAME * self.rate)), real=True)
        power = np.abs(stft(self.samples, size, size // 2)) ** 2 * (2 / size / (hann(size) ** 2).sum())
        return np.add.reduceat(power, np.ceil(self.edges * size / self.rate).astype(int), axis=1)[:, :-1]

    @cached_property
    def bands(self) -> np.ndarray:
        """Each band's mean level, in dB."""
        return decibels(self.levels.mean(axis=0), FLOOR)

    @cached_property
    def l50(self) -> np.ndarray:
        """The level that it exceeds half the time."""
        return decibels(np.median(self.levels, axis=0), FLOOR)

    @cached_property
    def l10(self) -> np.ndarray:
        """The level that it exceeds a tenth of the time."""
        smoothed = scipy.ndimage.uniform_filter1d(self.levels, _SMOOTHED, axis=0)
        return decibels(np.quantile(smoothed, 0.9, axis=0).clip(0), FLOOR)

    @cached_property
    def floor(self) -> np.ndarray:
        """The level between its tones."""
        bands = np.split(self.spectrum.power[0], (self.edges / self.spectrum.step).astype(int))[1:-1]
        return decibels(np.array([*map(np.median, bands)]) * self.spectrum.median_to_mean, FLOOR)

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.samples, self.rate, min(1, self.resolution.segment), self.resolution.top)

    @cached_property
    def fine_spectrum(self) -> Spectrum:
        """Of vibration, as finely as this recording allows. A line's amplitude is the same at any resolution."""
        return Spectrum.of(
            self.samples, self.rate, min(self.seconds, max(4, self.resolution.segment)), 0.45 * self.rate
        )

    @cached_property
    def velocity(self) -> Spectrum:
        """That in mm/s, up to 1 kHz."""
        lines = self.fine_spectrum
        hertz = lines.hertz[lines.hertz <= _VELOCITY_TOP].clip(lines.step)
        gain = (GRAVITY / (2 * np.pi * hertz)) ** 2 if self.unit == "g" else 1.0
        return replace(lines, power=lines.power[:, : len(hertz)] * gain)

    @cached_property
    def carriers(self) -> list[tuple[int, int]]:
        """The bands whose envelopes are the rows of `envelope`: narrow ones, and then all of them together."""
        top = round(self.resolution.top)
        lows = [
            min(_LOWEST_CARRIER, top // 3),
            *range(1_000, min(6_000, top - 1_000), 1_000),
            *range(6_000, top - 1_000, _CARRIER),
        ]
        return [*((low, min(low + _CARRIER, top)) for low in lows), (lows[0], top)]

    @cached_property
    def envelope(self) -> Spectrum:
        """Impacts ring a resonance far above their rate, so they show in the spectrum of a band's envelope."""
        return self.envelope_of(self.resolution.segment)

    def envelope_of(self, segment: float) -> Spectrum:
        rows, rate = envelopes(self.samples, self.rate, self.carriers[:-1], whiten=True)
        return Spectrum.of(np.vstack([rows, rows.mean(axis=0)]), rate, segment, 0.45 * rate)

    @cached_property
    def log_peaks(self) -> np.ndarray:
        """(2, steps): the clear peaks of the spectrum and of the envelope spectrum, on the logarithmic axis."""
        edges = _LOG_AXIS[(_LOG_AXIS > 8) & (_LOG_AXIS < 5_000)]
        rows = [
            s.maxima(np.maximum(s.prominence[-1] - s.threshold(4), 0), edges) for s in (self.spectrum, self.envelope)
        ]
        return np.sqrt(scipy.ndimage.uniform_filter1d(np.array(rows), 3).clip(0).round(3))

    def ceiling(self, hertz: np.ndarray) -> np.ndarray:
        """(2, frequencies): the spectrum's highest level and prominence within the slip of each."""
        return self._ceilings.take(np.searchsorted(_LOG_AXIS, hertz) - 1, axis=1, mode="clip")

    @cached_property
    def _ceilings(self) -> np.ndarray:
        widened = scipy.ndimage.maximum_filter1d([self.spectrum.power[0], self.spectrum.prominence[0]], 3)
        power, prominence = (self.spectrum.maxima(values, _LOG_AXIS) for values in widened)
        return scipy.ndimage.maximum_filter1d([decibels(power, FLOOR), prominence], 2 * round(SLIP / LOG_STEP) + 1)
