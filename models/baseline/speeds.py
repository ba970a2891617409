"""What the shaft's speed does to the sound. With that taken away, a clip is compared with its like at any speed."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

SAME_SPEED = 0.02  # on a log scale, as all speeds here are
_NEAR = 0.08  # speeds so close are merged while they have too few windows for a mean
_FEW = 8
_FOLDS = 8


def log_speed(rpm: float | None) -> float:
    """NaN where it was not measured."""
    return math.log(rpm) if rpm else math.nan


@dataclass(frozen=True)
class Curve:
    """One embedding's mean at each learned speed, joined by straight lines, and level beyond the last."""

    speeds: np.ndarray  # (speeds,) rising
    means: np.ndarray  # (speeds, dims)

    @classmethod
    def of(cls, speeds: np.ndarray, steps: np.ndarray, points: np.ndarray) -> Self:
        """From windows' speeds, their `steps`, and their embeddings, (windows, segments, dims)."""
        members = [steps == step for step in np.unique(steps)]
        means = [points[rows].mean(axis=(0, 1)) for rows in members]
        return cls(np.array([speeds[rows].mean() for rows in members]), np.array(means))

    def __call__(self, speeds: np.ndarray) -> np.ndarray:
        """(windows,) -> (windows, 1, dims)"""
        places = np.interp(speeds, self.speeds, np.arange(len(self.speeds)))
        shares = np.maximum(0, 1 - np.abs(places[:, None] - np.arange(len(self.speeds))))
        return (shares.astype(np.float32) @ self.means)[:, None]

    def gaps(self, speeds: np.ndarray) -> np.ndarray:
        """How far each speed is from a learned one, as a root: once its tones have moved, a sound drifts slowly."""
        return np.sqrt(np.maximum(0, np.abs(speeds[:, None] - self.speeds).min(axis=1) - SAME_SPEED))

    def guess(self, points: np.ndarray) -> np.ndarray:
        """The learned speed that each window sounds most like: (windows, dims) -> (windows,)."""
        return self.speeds[(points[:, None] - self.means).var(axis=2).argmin(axis=1)]  # whatever the gain


def stepped(speeds: np.ndarray) -> np.ndarray:
    """Number the windows by learned speed. A drive may give every clip another rpm."""
    steps, step, first, count = np.empty(len(speeds), int), 0, speeds.min(), 0
    for row in np.argsort(speeds, kind="stable"):
        if speeds[row] - first > (_NEAR if count < _FEW else SAME_SPEED):
            step, first, count = step + 1, speeds[row], 0
        steps[row], count = step, count + 1
    return steps


def expected(speeds: np.ndarray, steps: np.ndarray, points: np.ndarray) -> np.ndarray:
    """What a curve that has not seen it makes of each window, as it will of a new one: (windows, 1, dims)."""
    means, folds = np.empty_like(points[:, :1]), np.argsort(np.argsort(steps, kind="stable")) % _FOLDS
    for fold in np.unique(folds):
        kept = folds != fold
        means[~kept] = Curve.of(speeds[kept], steps[kept], points[kept])(speeds[~kept])
    return means


def allowance(growth: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """What normal sound adds to a score, which is a log distance, where its square grows evenly with the gap."""
    return np.log1p(growth * gaps) / 2
