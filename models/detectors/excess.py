"""For one number that only a fault raises."""

import numpy as np

from models.detectors.base import Arrays, Detector

_LEAST_SPREAD = 0.2


class Excess(Detector):
    """Even near the normal values, and like a log distance far above them, as the other detectors' scores are."""

    spread = 0.25

    def fit(self, points: np.ndarray, groups: np.ndarray) -> Arrays:
        return {"mean": points.mean(axis=0), "spread": np.sqrt(points.var(axis=0) + _LEAST_SPREAD**2)}

    def score(self, fit: Arrays, points: np.ndarray) -> np.ndarray:
        return np.arcsinh((points - fit["mean"])[:, 0] / (2 * fit["spread"])) / 2
