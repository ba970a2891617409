"""For a network whose output is already a score."""

from dataclasses import dataclass

import numpy as np

from models.detectors.base import Arrays, Detector


@dataclass(frozen=True)
class Direct(Detector):
    spread: float

    def fit(self, points: np.ndarray, groups: np.ndarray) -> Arrays:
        return {"offset": np.zeros(1)}  # a stored fit needs an array; calibration does the centring

    def score(self, fit: Arrays, points: np.ndarray) -> np.ndarray:
        return points[:, 0] - fit["offset"]
