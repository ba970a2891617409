"""A pretrained audio encoder, frozen, beside the spectral views."""

import numpy as np
from pydantic import Field

from models.detectors import DETECTORS, DetectorName
from models.recipes.base import ExtractorRecipe
from models.sound.features import Window
from models.views.extractor import Extractor
from models.views.view import View


class Encoder(ExtractorRecipe):
    """A pretrained audio model that you name, weighed together with the spectral views. Nothing is trained."""

    model: str = Field(
        min_length=1, description="A name on the Hugging Face hub, or a folder or an ONNX file on the worker"
    )
    layers: int | None = Field(None, ge=1, le=64, description="How many of its layers are kept; by default all")
    seconds: float = Field(2.0, ge=1, le=10, description="How much sound the encoder hears at a time")
    rate: int = Field(16_000, ge=8_000, le=96_000, description="The sample rate that an ONNX file expects")
    encoder_weight: float = Field(1.0, gt=0, le=100, description="The encoder's weight; a spectral view has 1")
    detector: DetectorName = Field("density", description="Scores the encoder's embeddings")

    @property
    def extractor_weight(self) -> float:
        return self.encoder_weight

    def extractor_views(self, extractor: Extractor, section: str) -> list[View]:

        def embed(window: Window) -> np.ndarray:
            """The tokens' mean, and their deviation, which keeps the brief sounds that the mean loses."""
            tokens = extractor(window)
            tokens = tokens.reshape(-1, tokens.shape[-1])
            return np.concatenate([tokens.mean(axis=0), tokens.std(axis=0)])[None]

        return [View("encoder", embed, DETECTORS[self.detector]())]
