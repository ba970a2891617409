"""What a model knows of one section at one window length, and how it scores windows with that."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from models.baseline.calibration import Calibration
from models.baseline.domains import Domains
from models.detectors import Arrays
from models.detectors.base import squared_distances

VERSION = "fit@1"  # raise it when a detector, the domains, a calibration or a section's entry changes


@dataclass(frozen=True)
class Fit:
    centre: np.ndarray  # (bins,)
    fingerprints: np.ndarray  # (references, bins): each normal window's peaks, less the centre
    trebles: np.ndarray  # (references, bins) its peaks above the mel bins; empty where there are none
    clips: np.ndarray  # (references, 32): the digest of the clip that it comes from
    domains: Domains
    detectors: dict[str, Arrays]  # by view
    calibrations: dict[str, Calibration]  # "full", and "narrow" for clips that lack the treble band

    def nearest(self, fingerprints: np.ndarray) -> np.ndarray:
        """The most alike normal window for each one."""
        return squared_distances(fingerprints - self.centre, self.fingerprints).argmin(axis=1)

    def to_bytes(self) -> bytes:
        arrays = {name: getattr(self, name) for name in ("centre", "fingerprints", "trebles", "clips")}
        arrays |= {f"domains/all/{name}": array for name, array in vars(self.domains).items()}
        for view, fit in self.detectors.items():
            arrays |= {f"detectors/{view}/{name}": array for name, array in fit.items()}
        for band, calibration in self.calibrations.items():
            arrays |= {f"calibrations/{band}/{name}": array for name, array in vars(calibration).items()}
        return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = safetensors.numpy.load(data)
        nested: dict[str, dict[str, Arrays]] = {"domains": {}, "detectors": {}, "calibrations": {}}
        for path in [path for path in arrays if "/" in path]:
            kind, owner, name = path.split("/")
            nested[kind].setdefault(owner, {})[name] = arrays.pop(path)
        calibrations = {band: Calibration(**parts) for band, parts in nested["calibrations"].items()}
        return cls(
            domains=Domains(**nested["domains"]["all"]),
            detectors=nested["detectors"],
            calibrations=calibrations,
            **arrays,
        )
