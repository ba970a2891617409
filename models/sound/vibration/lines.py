"""A spectrum whose power lies at its true frequencies, so that it can be turned into velocity."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from models.sound.units import GRAVITY

FEWEST_SAMPLES = 8

_SEGMENT = 4.0  # seconds
_LOBE = 2  # bins either way, over which a Hann window spreads a line
_EDGE = 0.002  # a line that lies on a band's edge is within it


@dataclass(frozen=True)
class Lines:
    """A Hann window's bins, each moved to its instantaneous frequency (Auger and Flandrin's reassignment, 1995).

    Velocity is acceleration over frequency. Without this, the lower half of a slow line's lobe would count for too
    much, or fall out of the band. Integrating in time instead would turn gravity and drift into velocity.
    """

    hertz: np.ndarray
    power: np.ndarray  # it sums to the samples' mean square
    step: float  # Hz from bin to bin, and to the first

    @classmethod
    def of(cls, samples: np.ndarray, rate: int) -> Self:
        samples = samples if len(samples) >= FEWEST_SAMPLES else np.resize(samples, FEWEST_SAMPLES)
        size = scipy.fft.prev_fast_len(min(len(samples), round(_SEGMENT * rate)), real=True)
        count = max(1, round(2 * len(samples) / size) - 1)
        bins, ramp = size // 2, np.arange(size, dtype=np.float32) * np.float32(2 / (size - 1)) - 1
        power, moved = np.zeros(bins - 1), np.zeros(bins - 1)
        for start in np.linspace(0, len(samples) - size, count).astype(int):
            segment = samples[start : start + size]
            plain = scipy.fft.rfft(segment - ramp * (segment @ ramp / (ramp @ ramp)))
            plain[0] = 0
            # The window, and its derivative, are sums of three neighbouring bins.
            windowed, sloped = 0.5 * plain[1:-1] - 0.25 * (plain[:-2] + plain[2:]), 0.25 * (plain[:-2] - plain[2:])
            power += windowed.real**2 + windowed.imag**2
            moved += sloped.real * windowed.real + sloped.imag * windowed.imag
        shifts = np.clip(moved / (power + 1e-300), -_LOBE - 1, _LOBE + 1)
        return cls((np.arange(1, bins) + shifts) * rate / size, power * 16 / (3 * count * size**2), rate / size)

    @property
    def lowest(self) -> float:
        """Below it, a line cannot be told from drift."""
        return _LOBE * self.step

    def as_velocity(self, low: float, high: float, is_velocity: bool) -> Self:
        """In mm/s within a band, of samples in g, or in mm/s already."""
        bins = int(high / self.step) + 2 * _LOBE
        hertz, power = self.hertz[:bins], self.power[:bins]
        within = hertz >= max(low, self.lowest) * (1 - _EDGE)
        gains = 1.0 if is_velocity else GRAVITY / (2 * np.pi * np.where(within, hertz, 1))
        return replace(self, hertz=hertz, power=power * gains**2 * within)

    def rms(self, low: float, high: float) -> float:
        return float(np.sqrt(self.power[(self.hertz >= low * (1 - _EDGE)) & (self.hertz <= high * (1 + _EDGE))].sum()))

    def between(self, edges: np.ndarray) -> np.ndarray:
        """The power from each edge to the next but one, however few bins lie there: (edges - 2,)."""
        below = np.interp(edges / self.step - 0.5, np.arange(len(self.power) + 1), np.append(0, self.power.cumsum()))
        return below[2:] - below[:-2]
