"""The sample rate that a column of time stamps gives. Loggers round them, repeat them and write them late."""

import numpy as np

from models.errors import Refusal

_BLOCK = 16  # stamps; within so many, one that was written late has caught up


def rises(values: np.ndarray) -> bool:
    """Whether it counts up, as time does and no vibration, but for a few steps back."""
    steps = np.diff(values)
    return bool(np.count_nonzero(steps > 0) > 10 * np.count_nonzero(steps < 0))


def period(times: np.ndarray) -> float | None:
    """From one sample to the next, in the stamps' unit; None if they are too coarse to tell."""
    steps = np.diff(times)
    if len(back := np.flatnonzero(steps < 0)):
        raise Refusal(
            f"The time runs back at sample {back[0] + 2:,}, from {times[back[0]]:.10g} to {times[back[0] + 1]:.10g}. "
            "Send each record as a file of its own, in the order in which it was recorded."
        )
    changes = np.flatnonzero(steps) + 1  # only where a stamp is new does it tell its sample's time
    if len(changes) < 2:
        return None
    stamps = times[changes] - times[changes[0]]
    step = float(stamps[-1] / (changes[-1] - changes[0]))
    late = stamps - step * (changes - changes[0])
    if np.ptp(late) > step / 2 and _wander(late) > step / 2 + _rounding(stamps) + 3 * np.quantile(
        np.abs(np.diff(late)), 0.99, method="lower"
    ):
        gap = int(steps.argmax())
        raise Refusal(
            f"Samples are lost: after sample {gap + 1:,} the time jumps from {times[gap]:.10g} to "
            f"{times[gap + 1]:.10g}. Send a record without gaps; a lower rate may let the logger keep up."
        )
    return step


def _wander(late: np.ndarray) -> float:
    """Lost samples make all later stamps late for good."""
    block = min(_BLOCK, len(late) // _BLOCK + 1)
    return float(np.ptp(np.minimum.reduceat(late, np.arange(0, len(late) - block + 1, block))))


def _rounding(stamps: np.ndarray) -> float:
    """The last decimal place that they use."""
    places = 10.0 ** (np.floor(np.log10(np.diff(stamps).min()) + 0.01) - np.arange(3))
    return next((float(p) for p in places if np.abs(stamps / p - np.round(stamps / p)).max() < 0.01), 0.0)
