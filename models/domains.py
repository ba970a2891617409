"""Which domain a window belongs to. Nobody says so at scoring time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from models.detectors.base import squared_distances

_REACH = 6.0  # times the usual squared distance


@dataclass(frozen=True)
class Domains:
    """The nearest domain's mean, once what varies within a domain is scaled away.

    The nearest single clip would not do: a domain with 990 clips always has a nearer one than a domain with 10.
    """

    whitener: np.ndarray  # (bins, bins)
    means: np.ndarray  # (domains, bins), whitened
    room: np.ndarray  # (domains,) how far a mean of so few clips is expected to be off, squared
    reach: np.ndarray  # (domains,) the squared distance beyond which a window is not its

    @classmethod
    def of(cls, fingerprints: np.ndarray, domains: np.ndarray, crowded: np.ndarray) -> Self:
        """A crowded domain has an extra margin, so it must not catch the faults that are unlike every domain."""
        counts = np.bincount(domains)
        means = np.stack([fingerprints[domains == domain].mean(axis=0) for domain in range(len(counts))])
        errors = (fingerprints - means[domains]).astype(np.float64)
        count, bins = errors.shape
        shrinkage = (0.02 + 0.3 * bins / (count + bins)) * errors.var() + 1e-3
        covariance = errors.T @ errors / count + shrinkage * np.eye(bins)
        whitener = np.linalg.cholesky(np.linalg.inv(covariance)).astype(np.float32)
        usual = ((errors @ whitener) ** 2).sum() / count
        reach = np.where(crowded & ~crowded.all(), _REACH * usual, np.inf)
        return cls(whitener, means @ whitener, usual / counts, reach)

    def __call__(self, fingerprints: np.ndarray) -> np.ndarray:
        distances = squared_distances(fingerprints @ self.whitener, self.means) - self.room
        return np.where(distances > self.reach, np.inf, distances).argmin(axis=1)
