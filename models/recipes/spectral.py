from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import Field

from models.detectors import DETECTORS, DetectorName
from models.recipes.base import SPECTRAL_DENSITY, Recipe
from models.views.extractor import Extractor
from models.views.spectral import Spectral
from models.views.view import View

SpectralView = Literal["peaks", "events", "falls", "impacts", "joint", "loudness", "highs"]
Without = Annotated[list[SpectralView], Field(description="Spectral views to leave out")]


class SpectralOnly(Recipe):
    """Spectral views alone. It has no network, and fits in seconds."""

    detector: DetectorName = Field("density", description="Scores the spectral views")
    without: Without = Field([])

    def sound_views(self, spectral: Spectral, extractor: Extractor | None, section: str) -> list[View]:
        return spectral_views(spectral, self.detector, self.without)


def spectral_views(spectral: Spectral, name: DetectorName, without: Collection[str]) -> list[View]:
    detector = SPECTRAL_DENSITY if name == "density" else DETECTORS[name]()
    return [view for view in spectral.views(detector) if view.name not in without]
