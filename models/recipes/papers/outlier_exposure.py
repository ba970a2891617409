"""Tachioka's system, from "Outlier Exposure with Efficient Division of Positive and Negative Examples
for Anomalous Sound Detection".
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field

from models.detectors import DETECTORS, Gmm
from models.errors import Refusal, Unsuitable
from models.recipes.base import BatchSize, Epochs, LearningRate, MinSteps, PublishedRecipe, need_sections
from models.recipes.papers import Pool, Scorer, pooled_view
from models.sound.features import Frontend
from models.views.extractor import Extractor
from models.views.network_input import NetworkInput
from models.views.view import Learned, View


class OutlierExposure(PublishedRecipe):
    """Tachioka's system: sections are told apart, and other machine types stand in for faults."""

    network = "papers.outlier_exposure"
    reduced: ClassVar[dict[str, Any]] = {
        "mels": 96,
        "batch_size": 32,
        "epochs": 10,
        "min_steps": 60,
        "max_steps": 100,
        "other_clips": 100,
        "references": "all",
        "pool": "embeddings",
    }

    epochs: Epochs = 50
    batch_size: BatchSize = 128
    learning_rate: LearningRate = 1e-3
    min_steps: MinSteps = 300
    other_clips: int = Field(1_000_000, ge=0, description="Clips taken from each section of other machine types")
    backbone: Literal["efficientnet", "noisy-student", "transformer", "conformer"] = Field(
        "efficientnet",
        description="EfficientNetV2-B0, the first EfficientNet-B0 with Noisy Student's weights, or others",
    )
    weights: str = Field(
        "hub",
        description="EfficientNet's start: `hub`, `random`, or a folder on the worker that holds model.safetensors",
    )
    mels: int = Field(224, ge=32, le=256, description="Bands in the network's input")
    gamma: float = Field(10.0, ge=0, description="The weight of the section loss")
    machine_loss: Literal["softmax", "norm"] = Field(
        "softmax", description="Equation 2, or the loss on the embedding's norm of the code that the paper builds on"
    )
    section_loss: Literal["softmax", "sigmoid"] = Field(
        "softmax", description="Equation 1, or the binary cross-entropy of the code that the paper builds on"
    )
    mixup: float = Field(0.2, ge=0, le=10, description="The parameter of mixup's beta distribution; 0 turns it off")
    positives: list[str] = Field([], description="Other machine types that count as positive examples")
    detector: Scorer = "gmm"
    components: int = Field(16, ge=1, le=256, description="The GMM's; fewer where the clips are few")
    references: Literal["held_back", "all"] = Field("held_back", description="The clips that the detector is fitted to")
    pool: Pool = "max"

    @property
    def outlier_clips(self) -> int:
        return self.other_clips

    @property
    def intake(self) -> NetworkInput:
        hop = 512 if self.backbone in ("transformer", "conformer") else 256
        frontend = Frontend(2_048, hop, self.mels, high=7_800, scale="magnitude")
        # Ten segments of 2 s span a clip of 10 s.
        return NetworkInput((frontend,), frontend.frames(2), (frontend.frames(10) - frontend.frames(2)) / 9)

    def check(self, machine_type: str, sections: Mapping[str, int]) -> None:
        if unknown := [name for name in self.positives if name not in sections]:
            raise Refusal(f"The positive type {unknown[0]!r} has no normal clips. Choose from {', '.join(sections)}.")
        need_sections(machine_type, sections[machine_type])
        if len(sections) < 2 or not self.other_clips:
            raise Unsuitable(
                "Outlier exposure needs clips of a second machine type. Add one, or use the recipe `fusion`."
            )

    def is_own(self, other_type: str, machine_type: str) -> bool:
        return other_type == machine_type or other_type in self.positives

    def extractor_views(self, extractor: Extractor, section: str) -> list[View]:
        detector = (
            Gmm(self.components, points_per_component=50) if self.detector == "gmm" else DETECTORS[self.detector]()
        )
        return [pooled_view("network", extractor, detector, self.pool, Learned(references=self.references))]
