from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from models.detectors import Detector
from models.sound.features import Window
from models.types import SOURCE


@dataclass(frozen=True)
class Learned:
    """How a network's view uses clips. Those that the network trained on never calibrate it."""

    pool: Literal["max", "mean"] = "max"  # from segments to a window
    references: Literal["all", "held_back"] = "all"
    domains: Literal["all", "source", "others"] = "all"


@dataclass(frozen=True)
class View:
    """An embedding of a window, and the detector that scores it."""

    name: str
    embed: Callable[[Window], np.ndarray]  # -> (segments, dims)
    detector: Detector
    weight: float = 1.0
    min_groups: int = 1  # independent clips that must calibrate it, or it has no weight
    learned: Learned | None = None
    speed_perturbation: bool = False  # its references are also embedded a little faster and a little slower
    averaged: bool = False  # with the soft maximum of the other views, and not one of them
    screens: bool = False  # outliers among the normal clips are sought in it
    min_rate: int = 0  # clips sampled more slowly are judged without it
    version: int = 1  # raise it when `embed` gives other values: stored models are then refitted

    @property
    def key(self) -> str:
        return f"{self.name}@{self.version}"

    def covers(self, domain: str) -> bool:
        domains = self.learned.domains if self.learned else "all"
        return domains == "all" or (domains == "source") == (domain == SOURCE)

    def pooled(self, scores: np.ndarray, windows: int) -> np.ndarray:
        """(windows * segments,) -> (windows,)"""
        scores = scores.reshape(windows, -1)
        return scores.mean(axis=1) if self.learned and self.learned.pool == "mean" else scores.max(axis=1)
