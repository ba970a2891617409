from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from models.detectors import Detector
from models.nouns import SOURCE
from models.sound.features import Window


@dataclass(frozen=True)
class View:
    """One way to listen: an embedding of a window, and the detector that scores it."""

    name: str
    embed: Callable[[Window], np.ndarray]  # -> (segments, dims)
    detector: Detector
    weight: float = 1.0
    fewest: int = 0  # independent clips that must calibrate it before it has any weight
    half_weight_at: int = 0  # and how many give it half its weight
    guard: bool = False  # scores 0 on normal sound, so it is added to the others' weighted mean
    cue: bool = False  # once it has weight, it tells the domains apart, and a window between two is held to both
    learned: bool = False  # clips that the extractor trained on cannot calibrate it
    unseen_only: bool = False  # nor are they among its references
    min_rate: int = 0  # clips sampled more slowly are judged without it
    pool: Literal["max", "mean"] = "max"  # from segments to a window
    domains: Literal["all", "source", "others"] = "all"

    def share(self, groups: int) -> float:
        return self.weight * groups / (groups + self.half_weight_at) if groups >= max(1, self.fewest) else 0.0

    def covers(self, domain: str) -> bool:
        return self.domains == "all" or (self.domains == "source") == (domain == SOURCE)

    def points(self, windows: list[Window]) -> np.ndarray:
        """(windows * segments, dims)"""
        return np.concatenate([self.embed(window) for window in windows])

    def pooled(self, scores: np.ndarray, windows: int) -> np.ndarray:
        """(windows * segments,) -> (windows,)"""
        scores = scores.reshape(windows, -1)
        return scores.max(axis=1) if self.pool == "max" else scores.mean(axis=1)
