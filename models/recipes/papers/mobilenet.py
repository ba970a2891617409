"""The MobileNetV2 baseline of DCASE 2021 and 2022 task 2."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from models.detectors.direct import Direct
from models.recipes.base import BatchSize, Epochs, LearningRate, MinSteps, PublishedRecipe, need_sections
from models.recipes.papers.autoencoder import BASELINE_MEL
from models.views.extractor import Extractor
from models.views.network_input import NetworkInput
from models.views.view import Learned, View


class Mobilenet(PublishedRecipe):
    """The DCASE baseline: the score is how little a clip is recognised as its own section."""

    network = "papers.mobilenet"
    reduced: ClassVar[dict[str, Any]] = {"learning_rate": 1e-3, "min_steps": 100, "max_steps": 120}

    epochs: Epochs = 20
    batch_size: BatchSize = 32
    learning_rate: LearningRate = 1e-5
    min_steps: MinSteps = 2_000

    @property
    def intake(self) -> NetworkInput:
        return NetworkInput((BASELINE_MEL,), frames=64, shift=8)

    def check(self, machine_type: str, sections: Mapping[str, int]) -> None:
        need_sections(machine_type, sections[machine_type])

    def extractor_views(self, extractor: Extractor, section: str) -> list[View]:
        column = extractor.column(section)
        detector, learned = Direct(spread=1.5), Learned("mean")
        return [View("doubt", lambda window: log_odds_against(extractor(window), column), detector, learned=learned)]


def log_odds_against(logits: np.ndarray, column: int) -> np.ndarray:
    """log((1 - p) / p) of one class: (segments, classes) -> (segments, 1)."""
    return np.logaddexp.reduce(np.delete(logits, column, axis=1), axis=1, keepdims=True) - logits[:, [column]]
