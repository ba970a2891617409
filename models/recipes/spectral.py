from pydantic import Field

from models.detectors import DETECTORS, Density, Detector, DetectorName
from models.extractor import Extractor
from models.recipes.base import Recipe
from models.spectral import Spectral
from models.views import View

_RESOLUTION = 0.3  # dB: a microphone repeats no better


class SpectralOnly(Recipe):
    """Spectral views alone. It has no network, and fits in seconds."""

    detector: DetectorName = Field("density", description="Scores the spectral views")

    def views(self, spectral: Spectral, extractor: Extractor | None, section: str) -> list[View]:
        return spectral.views(spectral_detector(self.detector))


def spectral_detector(name: DetectorName) -> Detector:
    return Density(resolution=_RESOLUTION) if name == "density" else DETECTORS[name]()
