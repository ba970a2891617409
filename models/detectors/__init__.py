"""Detectors say how far an embedding lies from normal ones. Any of them fits any extractor."""

from typing import Literal

from models.detectors.base import Arrays, Detector
from models.detectors.density import Density
from models.detectors.gmm import Gmm
from models.detectors.lof import Lof

DetectorName = Literal["density", "gmm", "lof"]
DETECTORS: dict[DetectorName, type[Detector]] = {"density": Density, "gmm": Gmm, "lof": Lof}

__all__ = ["DETECTORS", "Arrays", "Density", "Detector", "DetectorName", "Gmm", "Lof"]
