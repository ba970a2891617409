"""Power spectral density, and the narrow peaks in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.fft

from models.sound.transforms import decibels, hann, running_median, stft

FLOOR = 1e-20  # of a density, for `decibels`: far below any recorder's noise

_EDGE = 10  # bins; below it, any drift makes a peak
_MAIN_LOBE = 8  # bins, of the padded Hann window: nearer peaks are one line


def local_maxima(values: np.ndarray, distance: int) -> np.ndarray:
    """The places of those with no higher one nearer than `distance`. SciPy's `signal` takes half a second to load."""
    places = 1 + np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
    tops = np.full(len(values), -np.inf)
    tops[places] = values[places]
    near = np.clip(places[:, None] + np.arange(1 - distance, distance), 0, len(values) - 1)
    return places[tops[near].argmax(axis=1) == distance - 1]


@dataclass(frozen=True)
class Spectrum:
    power: np.ndarray  # (rows, bins): the signal's unit squared, per Hz
    step: float  # Hz from bin to bin
    averages: float  # of independent periodograms

    @classmethod
    def of(cls, signals: np.ndarray, rate: float, seconds: float, top: float) -> Self:
        """Welch's estimate up to `top` Hz, of one signal or of one to a row, less its mean.

        SciPy's `welch` gives the same in five times as long, which doubles the time of a diagnosis.
        """
        size = min(round(seconds * rate), signals.shape[-1])
        fft = scipy.fft.next_fast_len(2 * round(seconds * rate), real=True)  # so that no peak falls between bins
        rows = np.atleast_2d(signals - signals.mean(axis=-1, keepdims=True))
        power = np.abs(stft(rows, size, size // 2, fft=fft)[..., : int(top * fft / rate)]) ** 2
        density = power.mean(axis=1) * np.float32(2 / (rate * (hann(size) ** 2).sum()))
        return cls(density, rate / fft, 1 + 0.95 * (power.shape[1] - 1))  # the segments overlap by half

    @cached_property
    def hertz(self) -> np.ndarray:
        return self.step * np.arange(self.power.shape[1])

    @property
    def median_to_mean(self) -> float:
        return (1 - 1 / (9 * self.averages)) ** -3

    @cached_property
    def prominence(self) -> np.ndarray:
        """In dB over the noise around each bin."""
        return decibels(self.power / (self.median_to_mean * running_median(self.power, 32, 0.06) + 1e-30))

    @cached_property
    def amplitudes(self) -> np.ndarray:
        """The RMS of a sine at each bin. Its whole lobe is summed, so that nothing is lost between two bins."""
        return np.sqrt(np.array([np.convolve(row, np.full(_MAIN_LOBE - 1, self.step))[3:-3] for row in self.power]))

    def threshold(self, sigmas: float) -> float:
        """The prominence that is so many standard deviations of noise (by Wilson and Hilferty's cube root)."""
        return float(30 * np.log10(1 - 1 / (9 * self.averages) + sigmas / (3 * np.sqrt(self.averages))))

    def peaks(self, row: int, prominence: float) -> np.ndarray:
        """The bins of those that have at least that prominence."""
        bins = local_maxima(self.power[row], _MAIN_LOBE)
        return np.asarray(bins[(bins >= _EDGE) & (self.prominence[row, bins] >= prominence)])

    def frequency(self, row: int, peak: int) -> float:
        """Of a peak, from a parabola through its bin and the two beside it."""
        before, at, after = decibels(self.power[row, peak - 1 : peak + 2], FLOOR).tolist()
        bend = before - 2 * at + after
        return self.step * (peak + (min(1, max(-1, (before - after) / (2 * bend))) if bend < 0 else 0))

    def maxima(self, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """The highest of one row's values between each two frequencies; 0 past its end."""
        starts = np.minimum(np.round(edges / self.step).astype(int), len(values))
        return np.maximum.reduceat(np.append(values, 0), starts)[:-1]
