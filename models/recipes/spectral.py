from pydantic import Field

from models.detectors import DetectorName
from models.recipes.base import Recipe, Without, spectral_views
from models.views.extractor import Extractor
from models.views.spectral import Spectral
from models.views.view import View


class SpectralOnly(Recipe):
    """Spectral views alone. It has no network, and fits in seconds."""

    detector: DetectorName = Field("density", description="Scores the spectral views")
    without: Without = Field([])

    def sound_views(self, spectral: Spectral, extractor: Extractor | None, section: str) -> list[View]:
        return spectral_views(spectral, self.detector, self.without)
