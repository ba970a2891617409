"""A guard: silent until a value lies far above every normal one."""

import numpy as np

from models.detectors.base import Arrays, Detector

_MARGIN = 2.0  # spreads above the highest normal value
_LEAST_SPREAD = 1.0  # dB
_SLOPE = 0.25


class Ceiling(Detector):
    spread = 0.1
    guard = True

    def fit(self, points: np.ndarray, groups: np.ndarray) -> Arrays:
        return {"highest": points.max(axis=0), "spread": np.sqrt(points.var(axis=0) + _LEAST_SPREAD**2)}

    def score(self, fit: Arrays, points: np.ndarray) -> np.ndarray:
        excess = ((points - fit["highest"]) / fit["spread"]).max(axis=1)
        return np.log1p(_SLOPE * np.maximum(0, excess - _MARGIN))
