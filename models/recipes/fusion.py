from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from models.baseline.calibration import ENOUGH_GROUPS
from models.baseline.near_copies import grouped, held_back
from models.detectors import DETECTORS, DetectorName
from models.detectors.excess import Excess
from models.recipes.base import (
    BatchSize,
    Epochs,
    HeldBack,
    LearningRate,
    MaxSteps,
    MinSteps,
    NetworkRecipe,
    OtherClips,
    Threads,
    of_microphones,
)
from models.recipes.spectral import SpectralView, spectral_views
from models.sound.features import Frontend, Window
from models.sound.recordings import Recording, by_section
from models.views.extractor import Extractor
from models.views.impacts import SHORT
from models.views.network_input import NetworkInput
from models.views.spectral import MEL, Spectral
from models.views.view import Learned, View

FINE = Frontend(fft=2048, hop=1600, mels=256)
DIMS = 256  # of the embedding
_FEWEST_UNSEEN = 30  # with fewer, the threshold would lose more than the network gains
_KEPT_UNSEEN = 40  # some will turn out to be near copies or suspects


class Fusion(NetworkRecipe):
    """The spectral views, and from 60 clips on a compact network that is trained for each machine type."""

    network = "compact"
    network_needs = 2 * _FEWEST_UNSEEN

    epochs: Epochs = 8
    batch_size: BatchSize = 64
    learning_rate: LearningRate = 4e-3
    min_steps: MinSteps = 60
    max_steps: MaxSteps = 800
    held_back: HeldBack = 0.2
    other_clips: OtherClips = 50
    threads: Threads = 1
    detector: DetectorName = Field("gmm", description="Scores the network's embeddings")
    spectral_detector: DetectorName = Field("density", description="Scores the spectral views")
    without: list[Literal[SpectralView, "impact_classifier"]] = Field([], description="Views to leave out")
    network_weight: float = Field(
        1.0, ge=0, le=100, description="The weight of each of the network's views; a spectral one has 1"
    )
    fine_spectrum: bool = Field(True, description="Give the network a second, finer spectrogram")
    centres: int = Field(4, ge=1, le=64, description="Trainable centres for each class")
    mixup: float = Field(0.5, ge=0, le=1, description="The share of examples that have another clip mixed in")
    synthetic_faults: bool = Field(True, description="Make each synthetic fault of each section a class")
    always_train: bool = Field(False, description="Train the network even where it has too few clips to get a weight")

    @classmethod
    def defaults(cls, settings: dict[str, Any], device: str) -> dict[str, Any]:
        """Whoever sets how the network trains wants to see it trained."""
        return {"always_train": True} if settings.keys() & NetworkRecipe.model_fields.keys() - {"seed"} else {}

    def is_of_use(self, own: list[Recording]) -> bool:
        def calibrating(clips: list[Recording]) -> int:
            unseen = self.unseen(clips)
            return len(set(grouped(clips).groups[[clip.digest in unseen for clip in clips]]))

        most = max(map(calibrating, by_section(of_microphones(own)).values()), default=0)
        return super().is_of_use(own) and (self.always_train or (self.network_weight > 0 and most >= _FEWEST_UNSEEN))

    @property
    def intake(self) -> NetworkInput:
        return NetworkInput((MEL, FINE, SHORT) if self.fine_spectrum else (MEL, SHORT))

    def unseen(self, recordings: list[Recording]) -> set[str]:
        return held_back(recordings, self.held_back, _KEPT_UNSEEN)

    def sound_views(self, spectral: Spectral, extractor: Extractor | None, section: str) -> list[View]:
        views = spectral_views(spectral, self.spectral_detector, self.without)
        if not extractor:
            return views

        def output(window: Window) -> np.ndarray:
            if "network" not in window.summaries:
                window.summaries["network"] = extractor(window)
            return window.summaries["network"]

        learned = partial(View, weight=self.network_weight, min_groups=ENOUGH_GROUPS, learned=Learned())
        detector = DETECTORS[self.detector]()
        network = learned("network", lambda window: output(window)[:, :DIMS], detector, speed_perturbation=True)
        impacts = learned("impact_classifier", lambda window: output(window)[:, DIMS:], Excess())
        return views + [view for view in (network, impacts) if view.name not in self.without]
