"""What a model knows of one section at one window length, and how it scores windows with that."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from models.baseline.calibration import Calibration, plausible
from models.baseline.domains import Domains
from models.baseline.speeds import Curve, allowance
from models.detectors import Arrays
from models.detectors.base import squared_distances
from models.views.spectral import FINGERPRINT, level
from models.views.view import View

VERSION = "fit@8"  # raise it when a detector, the domains, a calibration or a section's entry changes

Points = Callable[[str], np.ndarray]  # some windows' embedding of that key: (windows, segments, dims)


@dataclass(frozen=True)
class References:
    """The normal windows, for explanations. Like all that a fit stores, they are less what their speed explains."""

    centre: np.ndarray  # (bins,)
    fingerprints: np.ndarray  # (references, bins), less the centre
    trebles: np.ndarray  # (references, bins) the peaks above the mel bins; empty where there are none
    clips: np.ndarray  # (references, 32): the digest of the clip that each comes from
    domains: np.ndarray  # (references,)

    def nearest(self, fingerprints: np.ndarray) -> np.ndarray:
        return squared_distances(fingerprints - self.centre, self.fingerprints).argmin(axis=1)


@dataclass(frozen=True)
class Fit:
    references: References
    domains: Domains
    curves: dict[str, Curve]  # by embedding; none unless several speeds were learned
    growth: np.ndarray  # (views,) how fast normal sound departs from its curve away from a learned speed
    detectors: dict[str, Arrays]  # by view
    calibrations: dict[str, Calibration]  # "full", and "narrow" for clips that lack the treble band

    def speeds(self, points: Points, measured: np.ndarray) -> np.ndarray:
        """The windows' log speeds. Where one was not measured, which is NaN, it is estimated from the sound."""
        if not self.curves or np.isfinite(measured).all():
            return measured
        return np.where(np.isnan(measured), self.curves[FINGERPRINT].guess(points(FINGERPRINT)[:, 0]), measured)

    def residual(self, key: str, points: Points, speeds: np.ndarray) -> np.ndarray:
        return points(key) - self.curves[key](speeds) if self.curves else points(key)

    def scores(
        self, views: list[View], calibration: Calibration, points: Points, speeds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each window's score by each view, and its odds of each domain."""
        odds = self.domains(shapes(points(FINGERPRINT)))
        scores = np.zeros((len(odds), len(views)))
        # Domains may have views of their own, and only those of the plausible ones are run.
        for index in np.flatnonzero(plausible(odds).any(axis=0) @ calibration.weights + calibration.guards):
            view = views[index]
            found = self.residual(view.key, points, speeds)
            found = view.detector.score(self.detectors[view.name], found.reshape(-1, found.shape[2]))
            scores[:, index] = view.pooled(found, len(odds))
        if self.curves:
            scores -= allowance(self.growth, self.curves[FINGERPRINT].gaps(speeds)[:, None])
        return scores, odds

    def to_bytes(self) -> bytes:
        kinds = {
            "fit": {"references": asdict(self.references), "domains": asdict(self.domains)},
            "curves": {name: asdict(curve) for name, curve in self.curves.items()},
            "detectors": self.detectors,
            "calibrations": {band: asdict(calibration) for band, calibration in self.calibrations.items()},
        }
        arrays = {
            f"{kind}/{owner}/{name}": np.ascontiguousarray(array)
            for kind, owners in kinds.items()
            for owner, own in owners.items()
            for name, array in own.items()
        }
        return safetensors.numpy.save(arrays | {"fit/speeds/growth": self.growth})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        kinds: dict[str, dict[str, Arrays]] = defaultdict(dict)
        for path, array in safetensors.numpy.load(data).items():
            kind, owner, name = path.split("/")
            kinds[kind].setdefault(owner, {})[name] = array
        return cls(
            References(**kinds["fit"]["references"]),
            Domains(**kinds["fit"]["domains"]),
            {name: Curve(**arrays) for name, arrays in kinds["curves"].items()},
            kinds["fit"]["speeds"]["growth"],
            kinds["detectors"],
            {band: Calibration(**arrays) for band, arrays in kinds["calibrations"].items()},
        )


def shapes(fingerprints: np.ndarray) -> np.ndarray:
    """What tells domains apart, whatever the gain: (windows, 1, bins) -> (windows, bins)."""
    return fingerprints[:, 0] - level(fingerprints[:, 0])
