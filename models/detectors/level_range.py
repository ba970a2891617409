"""A guard: silent until a level lies clearly outside those of the normal windows that sound most alike."""

import numpy as np

from models.detectors.base import Arrays, Detector, squared_distances

_GAIN = 3.5  # dB that a recorder's gain or a microphone's place may add or take away
_ALIKE = 16


class LevelRange(Detector):
    """A point is a level, followed by the shape of its spectrum. Scores are in spreads of the other views' verdict."""

    guard = True
    spread = 1.0

    def fit(self, points: np.ndarray, groups: np.ndarray) -> Arrays:
        return {"levels": points[:, 0].copy(), "shapes": points[:, 1:].copy()}

    def score(self, fit: Arrays, points: np.ndarray) -> np.ndarray:
        count = min(_ALIKE, len(fit["levels"]))
        alike = squared_distances(points[:, 1:], fit["shapes"]).argpartition(count - 1)[:, :count]
        above = points[:, :1] - fit["levels"][alike]
        outside = np.maximum(above.min(axis=1), -above.max(axis=1))
        return 3 * np.log1p(2 * np.maximum(0, outside - _GAIN))  # half a decibel more reaches the threshold
