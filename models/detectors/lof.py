"""The local outlier factor (Breunig et al., "LOF: Identifying Density-Based Local Outliers")."""

from dataclasses import dataclass

import numpy as np

from models.detectors.base import Arrays, Detector, squared_distances


@dataclass(frozen=True)
class Lof(Detector):
    """Scores are the logarithm of the factor."""

    neighbours: int = 8

    spread = 0.12

    def fit(self, points: np.ndarray, groups: np.ndarray) -> Arrays:
        from sklearn.neighbors import NearestNeighbors  # serving never needs scikit-learn

        count = min(self.neighbours, len(points) - 1)
        centre = points.mean(axis=0)
        references = (points - centre).astype(np.float32)
        distances, nearest = NearestNeighbors(n_neighbors=count).fit(references).kneighbors()
        radii = distances[:, -1]
        densities = _densities(distances, radii[nearest])
        return {"centre": centre, "references": references, "radii": radii, "densities": densities}

    def score(self, fit: Arrays, points: np.ndarray) -> np.ndarray:
        count = min(self.neighbours, len(fit["references"]) - 1)
        squares = squared_distances(points - fit["centre"], fit["references"])
        nearest = np.argpartition(squares, count - 1, axis=1)[:, :count]
        own = _densities(np.sqrt(np.take_along_axis(squares, nearest, axis=1)), fit["radii"][nearest])
        return np.log(fit["densities"][nearest].mean(axis=1) / own)


def _densities(distances: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Local reachability density, from the distances to some neighbours and those neighbours' radii."""
    return 1 / (np.maximum(distances, radii).mean(axis=1) + 1e-10)
