"""Which domain a window belongs to. Nobody says so at scoring time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from models.detectors.base import squared_distances, whitening

_REACH = 6.0  # times the usual squared distance
_DOUBT = 6.0  # 2 would give a Gaussian's own odds, which are too sure of a mean of ten clips


@dataclass(frozen=True)
class Domains:
    """The nearest domain's mean, once what varies within a domain is scaled away.

    The nearest single clip would not do: a domain with 990 clips always has a nearer one than a domain with 10.
    """

    centre: np.ndarray  # (dims,)
    whitener: np.ndarray  # (dims, dims)
    means: np.ndarray  # (domains, dims), whitened
    room: np.ndarray  # (domains,) how far a mean of so few clips is expected to be off, squared
    reach: np.ndarray  # (domains,) the squared distance beyond which a window is not its

    @classmethod
    def of(cls, points: np.ndarray, domains: np.ndarray, too_few_groups: np.ndarray) -> Self:
        """From the normal windows, (windows, dims). Some domains may have none.

        A domain with too few groups has an extra margin, so it must not catch the faults that are unlike every domain.
        """
        counts, centre = np.bincount(domains, minlength=len(too_few_groups)), points.mean(axis=0)
        means = np.eye(len(counts))[domains].T @ (points - centre) / np.maximum(counts, 1)[:, None]
        errors = points - centre - means[domains]
        shrinkage = (0.02 + 0.3 * points.shape[1] / sum(points.shape)) * errors.var() + 1e-3
        whitener = whitening(errors, shrinkage).astype(np.float32)
        usual = ((errors @ whitener) ** 2).sum() / len(points)
        reach = np.where(too_few_groups & ~too_few_groups[counts > 0].all(), _REACH * usual, np.inf)
        reach[counts == 0] = -np.inf
        return cls(centre, whitener, means @ whitener, usual / np.maximum(counts, 1), reach)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Each window's odds of each domain: (windows, domains)."""
        if len(self.means) == 1:
            return np.ones((len(points), 1))
        distances = squared_distances((points - self.centre) @ self.whitener, self.means) - self.room
        distances[distances > self.reach] = np.inf
        odds = np.exp((distances.min(axis=1, keepdims=True) - distances) / _DOUBT)
        return odds / odds.sum(axis=1, keepdims=True)
