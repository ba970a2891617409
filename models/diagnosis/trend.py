"""How bad an alarm is, and where it is heading. Both come from its scores, in multiples of the threshold."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

_GRADES = (2.0, 4.0, 8.0)  # times the threshold, from which the second, third and fourth grade begin
_SUSTAINED = 5  # scores, whose median counts: no outlier raises a grade
_LEAST_POINTS, _LEAST_HOURS = 8, 5 / 60
_MOVED, _TIMED = 1.3, 1.5  # factors over the span: no longer steady; and enough for a time to double


@dataclass(frozen=True)
class Trend:
    direction: Literal["steady", "rising", "falling"] | None = None
    doubling_hours: float | None = None

    @classmethod
    def of(cls, hours: np.ndarray, multiples: np.ndarray) -> Self:
        """From the later half of the time, so that a rise which has levelled off is steady."""
        if len(hours) < _LEAST_POINTS or hours[-1] - hours[0] < _LEAST_HOURS:
            return cls()
        start = min(len(hours) - _LEAST_POINTS, int(np.searchsorted(hours, (hours[0] + hours[-1]) / 2)))
        slope, _, low, high = scipy.stats.theilslopes(np.log2(multiples[start:].clip(0.1)), hours[start:], alpha=0.99)
        factor = 2 ** (abs(slope) * (hours[-1] - hours[start]))
        if factor < _MOVED or low <= 0 <= high:
            return cls("steady")
        return cls("falling") if slope < 0 else cls("rising", float(f"{1 / slope:.2g}") if factor >= _TIMED else None)


def sustained(multiples: np.ndarray) -> np.ndarray:
    """The level at each score, from it and the few before it."""
    return np.median(sliding_window_view(multiples, min(_SUSTAINED, len(multiples))), axis=1)


def grade(multiple: float) -> int:
    return int(np.searchsorted(_GRADES, multiple, "right"))
