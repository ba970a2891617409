"""The autoencoder baseline of DCASE task 2, and Gou et al.'s variant with one for each section."""

from typing import Any, ClassVar

import numpy as np

from models.detectors.direct import Direct
from models.recipes.base import BatchSize, Epochs, LearningRate, MinSteps, PublishedRecipe
from models.sound.features import Frontend, Window
from models.views.extractor import Extractor
from models.views.network_input import NetworkInput
from models.views.view import Learned, View

BASELINE_MEL = Frontend(fft=1_024, hop=512, mels=128, low=0, high=8_000)


class Autoencoder(PublishedRecipe):
    """The DCASE baseline: the score is how badly five frames of log-mel are reconstructed."""

    network = "papers.autoencoder"
    per_section: ClassVar[bool] = False
    reduced: ClassVar[dict[str, Any]] = {"min_steps": 1, "max_steps": 1_000}

    epochs: Epochs = 100
    batch_size: BatchSize = 512
    learning_rate: LearningRate = 1e-3
    min_steps: MinSteps = 1_000

    @property
    def intake(self) -> NetworkInput:
        return NetworkInput((BASELINE_MEL,))

    def extractor_views(self, extractor: Extractor, section: str) -> list[View]:
        column = extractor.column(section) if self.per_section else 0

        def error(window: Window) -> np.ndarray:
            return np.log(extractor(window)[:, [column]] + 1e-9)

        return [View("error", error, Direct(spread=0.15), learned=Learned())]


class SectionAutoencoder(Autoencoder):
    """Gou et al.'s variant of the baseline: one autoencoder for each section."""

    per_section = True
