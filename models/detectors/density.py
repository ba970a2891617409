"""Local density, band by band: sparse regions of normal sound get more room."""

from dataclasses import dataclass

import numpy as np

from models.detectors.base import Arrays, Detector, squared_distances


@dataclass(frozen=True)
class Density(Detector):
    """In each band, the log distance to the best reference, less a share of that reference's own log radius.

    A reference's radius is its mean log distance to the nearest other recordings.
    """

    bands: int = 8
    neighbours: int = 2
    relief: float = 0.5  # the share of the radius that is subtracted
    resolution: float = 0.01  # differences below this, per dimension, mean nothing
    glaring: float = 1.2  # a band this far above its usual score counts beyond its share
    emphasis: float = 0.5

    spread = 0.25

    def fit(self, points: np.ndarray, groups: np.ndarray) -> Arrays:
        return self.fit_and_hold_out(points, groups, np.zeros(len(points), bool))[0]

    def score(self, fit: Arrays, points: np.ndarray) -> np.ndarray:
        distances = self._distances(self._split(points - fit["centre"]), fit["references"])
        distances *= fit["gains"][:, None]
        return self._combine(distances.min(axis=2), fit["usual"])

    def fit_and_hold_out(self, points: np.ndarray, groups: np.ndarray, wanted: np.ndarray) -> tuple[Arrays, np.ndarray]:
        """One pass gives every held-out score: leaving a group out only changes the radii that it was part of."""
        centre = points.mean(axis=0)
        references = self._split(points - centre)
        own = groups[:, None] == groups
        bands = [self._band(self._distances(band, band), own, groups) for band in references]
        radii, held_out = (np.stack(parts) for parts in zip(*bands, strict=True))
        usual = (1 - self.relief) * np.median(radii, axis=1)
        fit = {"centre": centre, "references": references, "gains": self._gains(radii), "usual": usual}
        return fit, self._combine(held_out[:, wanted], usual)

    def _band(self, distances: np.ndarray, own: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each reference's radius, and each point's best scaled distance when its group is left out."""
        distances[own] = np.inf
        rows, remaining = np.arange(len(groups)), distances.copy()
        nearest_groups, logs = [], []
        for _ in range(min(self.neighbours + 1, max(1, len(np.unique(groups)) - 1))):
            nearest = remaining.argmin(axis=1)
            logs.append(np.log(np.nan_to_num(remaining[rows, nearest], posinf=1.0)) / 2)
            nearest_groups.append(own[nearest])
            np.putmask(remaining, nearest_groups[-1], np.inf)
        radii = np.mean(logs[: self.neighbours], axis=0)
        scaled = distances * self._gains(radii)[:, None]  # (references, points)
        for members, log in zip(nearest_groups[: self.neighbours], logs, strict=False):
            without = (np.sum(logs, axis=0) - log) / max(1, len(logs) - 1)
            np.multiply(scaled, self._gains(without - radii)[:, None], out=scaled, where=members)
        return radii, scaled.min(axis=0)

    def _split(self, points: np.ndarray) -> np.ndarray:
        """(n, dims) -> (bands, n, width), scaled so that distances are root mean squares."""
        bands = self.bands if points.shape[1] % self.bands == 0 else 1
        split = points.reshape(len(points), bands, -1).swapaxes(0, 1)
        return np.ascontiguousarray(split / np.sqrt(split.shape[2]), np.float32)

    def _distances(self, points: np.ndarray, references: np.ndarray) -> np.ndarray:
        distances = squared_distances(points, references)
        distances += self.resolution**2
        return distances

    def _gains(self, radii: np.ndarray) -> np.ndarray:
        """Factors on squared distances, which spare a logarithm per reference."""
        return np.exp(-2 * self.relief * radii)

    def _combine(self, scaled: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """(bands, m) -> (m,). A mean alone would let a whistle in one band pass."""
        scores = np.log(scaled) / 2
        worst = (scores - usual[:, None]).max(axis=0)
        return scores.mean(axis=0) + self.emphasis * np.maximum(0, worst - self.glaring)
