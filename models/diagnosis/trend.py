"""How bad an alarm is, and where it is heading. Both come from its scores, in multiples of the threshold."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_GRADES = (2.0, 4.0, 8.0)  # times the threshold, from which the second, third and fourth grade begin
# The same, of zone D's limit: vibration there does damage, so it is never less than high.
_ZONE_GRADES = (1.0, 1.0, 2.0)
SUSTAINED = 5  # scores, whose median counts: no outlier raises a grade
_ROUNDS = 20  # hours; records that are usually further apart come from rounds, and each counts by itself
_LEAST_POINTS, _LEAST_HOURS = 3, 5 / 60
ENOUGH_POINTS = 8
_RECENT_HOURS = 24  # a rise counts for at least this long after it
_MOVED, _TIMED = 1.3, 1.5  # factors over a span: no longer steady; and enough for a time to double
_SIGMAS, _LEAST_SCATTER = 3.0, 0.1  # of the scores about their trend, in doublings
_NORMAL = 0.25  # times the threshold; below it, scores differ by chance


@dataclass(frozen=True)
class Trend:
    direction: Literal["steady", "rising", "falling"] | None = None
    doubling_hours: float | None = None

    @classmethod
    def of(cls, hours: np.ndarray, multiples: np.ndarray) -> Self:
        """The greatest change in the later half of the time, or in a half of that, and so on.

        So a rise that levelled off long ago is steady, and one that has just begun is not lost in a long past.
        """
        if len(hours) < _LEAST_POINTS or hours[-1] - hours[0] < _LEAST_HOURS:
            return cls()
        levels = np.log2(multiples.clip(_NORMAL))
        steps = np.diff(levels)
        scatter = max(_LEAST_SCATTER, 1.05 * np.median(np.abs(steps - np.median(steps))))
        span = max((hours[-1] - hours[0]) / 2, _RECENT_HOURS)
        spans = span / 2.0 ** np.arange(16)
        counts = (len(hours) - np.searchsorted(hours, hours[-1] - spans)).clip(min(len(hours), ENOUGH_POINTS))
        moves = [move for count in np.unique(counts) for move in _moves(hours[-count:], levels[-count:], scatter)]
        if not (clear := [move for move in moves if move.sigmas >= _SIGMAS]):
            return cls(None if moves and len(hours) < ENOUGH_POINTS else "steady")
        if max(clear).slope < 0:
            return cls("falling")
        # The slowest rise gives the time, so that one spurt promises no more like it.
        slopes = [move.slope for move in clear if move.slope > 0 and move.change >= np.log2(_TIMED)]
        return cls("rising", float(f"{1 / min(slopes):.2g}") if slopes else None)


class _Move(NamedTuple):
    sigmas: float
    change: float  # doublings over the span
    slope: float  # doublings an hour


def _moves(hours: np.ndarray, levels: np.ndarray, scatter: float) -> Iterator[_Move]:
    """From the start of a span to its end. Short ends show a step near one of them, and long ones a slight rise."""
    for size in {max(1, len(hours) // 3), *(size for part in (9, 27) if (size := len(hours) // part) >= SUSTAINED)}:
        elapsed, step = (np.median(values[-size:]) - np.median(values[:size]) for values in (hours, levels))
        if (change := abs(step) / elapsed * (hours[-1] - hours[0])) >= np.log2(_MOVED):
            yield _Move(abs(step) / (scatter * np.sqrt(np.pi / size)), change, step / elapsed)


def highest(hours: np.ndarray, levels: np.ndarray) -> float:
    """The highest level that was sustained."""
    rare = len(hours) > 1 and np.median(np.abs(np.diff(hours))) >= _ROUNDS
    return float(np.median(sliding_window_view(levels, 1 if rare else min(SUSTAINED, len(levels))), axis=1).max())


def grade(multiple: float) -> int:
    return int(np.searchsorted(_GRADES, multiple, "right"))


def zone_grade(multiple: float) -> int:
    return int(np.searchsorted(_ZONE_GRADES, multiple, "left"))
