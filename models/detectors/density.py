"""Local density, band by band: sparse regions of normal sound get more room."""

from dataclasses import dataclass

import numpy as np

from models.detectors.base import Arrays, Detector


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
        return self._combine((self._queries(points - fit["centre"]) @ fit["keys"]).min(axis=2), fit["usual"])

    def fit_and_hold_out(self, points: np.ndarray, groups: np.ndarray, wanted: np.ndarray) -> tuple[Arrays, np.ndarray]:
        """One pass gives every held-out score: leaving a group out only changes the radii that it was part of."""
        centre = points.mean(axis=0)
        queries = self._queries(points - centre)
        keys = self._keys(queries)
        mates = _Mates(groups)
        bands = [self._band(query @ key, mates) for query, key in zip(queries, keys, strict=True)]
        radii, held_out = (np.stack(parts) for parts in zip(*bands, strict=True))
        usual = (1 - self.relief) * np.median(radii, axis=1)
        fit = {"centre": centre, "keys": keys * self._gains(radii)[:, None], "usual": usual}
        return fit, self._combine(held_out[:, wanted], usual)

    def _band(self, distances: np.ndarray, mates: "_Mates") -> tuple[np.ndarray, np.ndarray]:
        """Each reference's radius, and each point's best scaled distance when its group is left out."""
        rows, cells = np.arange(len(distances)), distances.reshape(-1)
        cells[mates.own] = np.inf
        logs: list[np.ndarray] = []
        hidden: list[tuple[np.ndarray, np.ndarray]] = []
        for _ in range(min(self.neighbours + 1, max(1, len(mates.sizes) - 1))):
            nearest = distances.argmin(axis=1)
            closest = distances[rows, nearest]
            logs.append(self._log(np.where(closest < np.inf, closest, 1)))
            if len(hidden) < self.neighbours:
                places = mates.of(nearest)
                hidden.append((places, cells[places]))
                cells[places] = np.inf
        radii = np.mean(logs[: self.neighbours], axis=0)
        distances *= self._gains(radii)[:, None]  # (references, points)
        for (places, values), log in zip(hidden, logs, strict=False):
            without = (np.sum(logs, axis=0) - log) / max(1, len(logs) - 1)
            cells[places] = values * self._gains(without)[places // len(rows)]
        return radii, distances.min(axis=0)

    def _queries(self, points: np.ndarray) -> np.ndarray:
        """(n, dims) -> (bands, n, width + 2): each band's values, 1, and their mean square."""
        bands = self.bands if points.shape[1] % self.bands == 0 else 1
        split = points.reshape(len(points), bands, -1).swapaxes(0, 1)
        queries = np.ones((bands, len(points), split.shape[2] + 2), np.float32)
        values = np.multiply(split, split.shape[2] ** -0.5, out=queries[..., :-2], casting="same_kind")
        queries[..., -1] = np.vecdot(values, values)
        return queries

    def _keys(self, queries: np.ndarray) -> np.ndarray:
        """(bands, width + 2, n), such that one product with a query gives the squared distances."""
        keys = [-2 * queries[..., :-2], queries[..., -1:] + self.resolution**2, queries[..., -2:-1]]
        return np.ascontiguousarray(np.concatenate(keys, axis=2).swapaxes(1, 2))

    def _log(self, squares: np.ndarray) -> np.ndarray:
        """The log distance. Rounding can take the square for an exact copy below zero."""
        return np.log(np.maximum(squares, 1e-6)) / 2

    def _gains(self, radii: np.ndarray) -> np.ndarray:
        """Factors on squared distances, which spare a logarithm per reference."""
        return np.exp(-2 * self.relief * radii)

    def _combine(self, scaled: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """(bands, m) -> (m,). A mean alone would let a whistle in one band pass."""
        scores = self._log(scaled)
        worst = (scores - usual[:, None]).max(axis=0)
        return scores.mean(axis=0) + self.emphasis * np.maximum(0, worst - self.glaring)


class _Mates:
    """Finds the cells of a square matrix of points that belong to one group, row by row."""

    def __init__(self, groups: np.ndarray) -> None:
        _, self._groups, self.sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self._members = np.argsort(self._groups, kind="stable")
        self._ends = self.sizes.cumsum()
        self.own = self.of(np.arange(len(groups)))

    def of(self, points: np.ndarray) -> np.ndarray:
        """In each row, the flat places of the points that share a group with that row's given one."""
        groups = self._groups[points]
        sizes = self.sizes[groups]
        columns = self._members[np.arange(sizes.sum()) + np.repeat(self._ends[groups] - sizes.cumsum(), sizes)]
        return np.repeat(np.arange(len(points)) * len(points), sizes) + columns
