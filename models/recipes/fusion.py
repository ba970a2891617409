from typing import Any, Literal

import numpy as np
from pydantic import Field

from models.baseline.calibration import ENOUGH_GROUPS
from models.baseline.near_copies import grouped, held_back
from models.detectors import DETECTORS, DetectorName
from models.detectors.excess import Excess
from models.recipes.base import (
    OF_JOINING,
    BatchSize,
    Epochs,
    HeldBack,
    LearningRate,
    MaxSteps,
    MinSteps,
    NetworkRecipe,
    NetworkWeight,
    SpectralView,
    Threads,
    of_microphones,
)
from models.sound.features import Window
from models.sound.recordings import Recording, by_section
from models.views.extractor import Extractor
from models.views.impacts import SHORT
from models.views.network_input import NetworkInput
from models.views.spectral import MEL, Spectral
from models.views.view import Learned, View

DIMS = 256  # of the embedding
_KEPT_UNSEEN = 40  # clips, or half of fewer
_FEWEST_UNSEEN = 12  # that are left to calibrate it, once near copies and suspects are known
# The embedding's weight by its sensitivity. It is at chance on the solenoid of `corpus`, and helps its drones.
_WEIGHTS = (0.65, 0.75), (0.0, 3.0)
_OF_TRAINING = NetworkRecipe.model_fields.keys() - OF_JOINING - {"seed"}


class Fusion(NetworkRecipe):
    """The spectral views, and from 38 clips on a small network for each machine type, weighted by how well it hears."""

    network = "fusion"
    network_needs = 2 * ENOUGH_GROUPS

    epochs: Epochs = 8
    batch_size: BatchSize = 64
    learning_rate: LearningRate = 1e-3
    min_steps: MinSteps = 150  # with 400 it overfits a few dozen clips, and the drones score a point less
    max_steps: MaxSteps = 1_200
    held_back: HeldBack = 0.2
    threads: Threads = 1
    detector: DetectorName = Field("density", description="Scores the network's embeddings")
    without: list[Literal[SpectralView, "impact_classifier"]] = Field([], description="Views to leave out")  # type: ignore[assignment]
    network_weight: NetworkWeight = 1.0
    mixup: float = Field(0.5, ge=0, le=1, description="The share of examples that have another clip mixed in")
    always_train: bool = Field(False, description="Train the network even where it has too few clips to get a weight")

    @classmethod
    def defaults(cls, settings: dict[str, Any], device: str) -> dict[str, Any]:
        """Whoever sets how the network trains wants to see it trained."""
        return {"always_train": True} if settings.keys() & _OF_TRAINING else {}

    def is_of_use(self, own: list[Recording]) -> bool:
        def calibrating(clips: list[Recording]) -> int:
            unseen = self.unseen(clips)
            return len(set(grouped(clips).groups[[clip.digest in unseen for clip in clips]]))

        most = max(map(calibrating, by_section(of_microphones(own)).values()), default=0)
        return super().is_of_use(own) and (self.always_train or (self.network_weight > 0 and most >= ENOUGH_GROUPS))

    @property
    def intake(self) -> NetworkInput:
        return NetworkInput((MEL, SHORT))

    def unseen(self, recordings: list[Recording]) -> set[str]:
        return held_back(recordings, self.held_back, _KEPT_UNSEEN)

    def extractor_views(self, extractor: Extractor, section: str) -> list[View]:
        def embed(window: Window) -> np.ndarray:
            return _output(extractor, window)[:, :DIMS]

        sensitivity = extractor.entry.sensitivity
        weight = 1.0 if sensitivity is None else float(np.interp(sensitivity, *_WEIGHTS))
        detector = DETECTORS[self.detector]()
        return [View("network", embed, detector, weight, _FEWEST_UNSEEN, Learned(), speed_perturbation=True)]

    def sound_views(self, spectral: Spectral, extractor: Extractor | None, section: str) -> list[View]:
        views = super().sound_views(spectral, extractor, section)
        if not extractor or "impact_classifier" in self.without:
            return views

        def odds(window: Window) -> np.ndarray:
            return _output(extractor, window)[:, DIMS:]

        return [*views, View("impact_classifier", odds, Excess(), self.network_weight, ENOUGH_GROUPS, Learned())]


def _output(extractor: Extractor, window: Window) -> np.ndarray:
    """Both views share one run."""
    if "network" not in window.summaries:
        window.summaries["network"] = extractor(window)
    return window.summaries["network"]
