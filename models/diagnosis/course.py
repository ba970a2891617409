"""How bad an alarm is, and where it is heading. Both come from its scores, in multiples of the threshold."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

GRADES = (2.0, 4.0, 8.0)  # times the threshold, from which the second, third and fourth grade begin
HELD = 5  # scores, whose median counts: no bang raises a grade

_LEAST_POINTS = 8
_LEAST_HOURS = 5 / 60
_MOVED = 1.3  # the factor over the span that is no longer steady
_TIMED = 1.5  # and from which a time to double is more than extrapolation
_SIGMAS = 2.5  # of Kendall's statistic


@dataclass(frozen=True)
class Course:
    trend: Literal["steady", "rising", "falling"] | None = None
    doubling_hours: float | None = None

    @classmethod
    def of(cls, hours: np.ndarray, multiples: np.ndarray) -> "Course":
        """From the later half of the time, so that a rise which has levelled off is steady."""
        if len(hours) < _LEAST_POINTS or hours[-1] - hours[0] < _LEAST_HOURS:
            return cls()
        start = min(len(hours) - _LEAST_POINTS, int(np.searchsorted(hours, (hours[0] + hours[-1]) / 2)))
        hours, octaves, count = hours[start:], np.log2(multiples[start:].clip(0.1)), len(hours) - start
        first, second = np.triu_indices(count, 1)
        slopes = (octaves[second] - octaves[first]) / (hours[second] - hours[first])
        slope = float(np.median(slopes))  # Theil and Sen's
        sigmas = abs(np.sign(slopes).sum()) / np.sqrt(count * (count - 1) * (2 * count + 5) / 18)
        factor = 2 ** (abs(slope) * (hours[-1] - hours[0]))
        if sigmas < _SIGMAS or factor < _MOVED:
            return cls("steady")
        return cls("falling") if slope < 0 else cls("rising", float(f"{1 / slope:.2g}") if factor >= _TIMED else None)


def held(multiples: np.ndarray) -> np.ndarray:
    """The level at each score, from it and the few before it."""
    return np.median(sliding_window_view(multiples, min(HELD, len(multiples))), axis=1)


def grade(multiple: float) -> int:
    return int(np.searchsorted(GRADES, multiple, "right"))
