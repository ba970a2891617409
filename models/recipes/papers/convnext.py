"""Gou, Shi and Li, "Unsupervised Anomalous Sound Detection Using Feature Extractor and Anomaly Detector"."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from models.baseline.calibration import Scaling, by_range
from models.detectors import DETECTORS, Lof
from models.recipes.base import BatchSize, Epochs, LearningRate, MinSteps, PublishedRecipe, need_sections
from models.recipes.papers import Pool, Scorer, pooled_view
from models.sound.features import Frontend, Window
from models.views.extractor import Extractor
from models.views.network_input import NetworkInput
from models.views.view import Learned, View

SPECTROGRAM = Frontend(fft=2_046, hop=512, mels=None, low=0, high=8_000)  # 1,024 bins
FRAMES = 32

_MARGINS = {"cosface": 0.35, "arcface": 0.5, "sphereface": 1.35}

Depth = Annotated[int, Field(ge=1, le=27)]


class Convnext(PublishedRecipe):
    """Gou et al.'s system: a ConvNeXt tells sections apart, and each domain has its own last layer and LOF."""

    network = "papers.convnext"
    scaling: ClassVar[Scaling] = staticmethod(by_range)
    gpu_preset = "reduced"  # the paper's mean over frequency cannot hear where a tone lies
    reduced: ClassVar[dict[str, Any]] = {
        "width": 16,
        "depths": (1, 1, 2, 1),
        "dims": 128,
        "batch_size": 32,
        "learning_rate": 1e-3,
        "epochs": 4,
        "min_steps": 80,
        "max_steps": 150,
        "target_shift": 8,
        "keep_frequency": True,
        "pool": "embeddings",
        "detector": "gmm",
    }

    epochs: Epochs = 20
    batch_size: BatchSize = 128
    learning_rate: LearningRate = 2e-4
    min_steps: MinSteps = 400
    width: int = Field(96, ge=8, le=256, description="The first stage's channels; each stage doubles them")
    depths: tuple[Depth, Depth, Depth, Depth] = Field((3, 3, 9, 3), description="Residual blocks in each stage")
    dims: int = Field(1_000, ge=8, le=4_096, description="The size of the embedding")
    keep_frequency: bool = Field(
        False, description="Give the last layer each band's features, and not their mean as in the paper"
    )
    loss: Literal["cosface", "arcface", "sphereface"] = Field(
        "cosface", description="cosface is the additive margin softmax"
    )
    margin: float = Field(0.35, ge=0, le=4, description="By default 0.35, 0.5 or 1.35, to suit the loss")
    scale: float = Field(30.0, gt=0, le=100, description="What the cosines are multiplied by")
    source_shift: int = Field(16, ge=1, le=FRAMES, description="Frames between two source-domain segments")
    target_shift: int = Field(2, ge=1, le=FRAMES, description="The same for other domains; the paper tries 2, 4 and 8")
    detector: Scorer = "lof"
    neighbours: int = Field(20, ge=1, le=1_000, description="LOF's; fewer where the clips are few")
    pool: Pool = "mean"

    @classmethod
    def defaults(cls, settings: dict[str, Any], device: str) -> dict[str, Any]:
        return super().defaults(settings, device) | {"margin": _MARGINS.get(str(settings.get("loss")), 0.35)}

    @property
    def intake(self) -> NetworkInput:
        return NetworkInput((SPECTROGRAM,), FRAMES, self.source_shift)

    def check(self, machine_type: str, sections: Mapping[str, int]) -> None:
        need_sections(machine_type, sum(count for name, count in sections.items() if self.is_own(name, machine_type)))

    def extractor_views(self, extractor: Extractor, section: str) -> list[View]:

        def source(window: Window) -> np.ndarray:
            return extractor(window)[:, : self.dims]

        def target(window: Window) -> np.ndarray:
            return extractor(window, self.target_shift)[:, self.dims :]

        detector = Lof(self.neighbours) if self.detector == "lof" else DETECTORS[self.detector]()
        return [
            pooled_view("source", source, detector, self.pool, Learned(domains="source")),
            pooled_view("target", target, detector, self.pool, Learned(domains="others")),
        ]


class ConvnextOneModel(Convnext):
    """Gou et al.'s one-model system: a single ConvNeXt over all sections of all machine types."""

    reduced: ClassVar[dict[str, Any]] = Convnext.reduced | {"max_steps": 400}

    def is_own(self, other_type: str, machine_type: str) -> bool:
        return True
