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
    whitener: np.ndarray  # (dims, directions)
    means: np.ndarray  # (domains, directions), whitened
    room: np.ndarray  # (domains,) how far a mean of so few clips is expected to be off, squared
    reach: np.ndarray  # (domains,) the squared distance beyond which a window is not its

    @classmethod
    def of(cls, cues: list[np.ndarray], domains: np.ndarray, crowded: np.ndarray) -> Self:
        """From one or more embeddings of the normal windows, each (windows, its dims).

        A crowded domain has an extra margin, so it must not catch the faults that are unlike every domain.
        """
        points, counts = np.hstack(cues), np.bincount(domains)
        centre = points.mean(axis=0)
        if len(counts) == 1:
            return cls(centre, np.zeros((len(centre), 1), np.float32), np.zeros((1, 1)), np.zeros(1), np.ones(1))
        means = np.stack([points[domains == domain].mean(axis=0) for domain in range(len(counts))])
        spreads = np.concatenate([np.full(cue.shape[1], cue.std(axis=0).mean() + 1e-6) for cue in cues])
        whitener, usual = _whitener(points - means[domains], spreads[0] / spreads)
        reach = np.where(crowded & ~crowded.all(), _REACH * usual, np.inf)
        if np.isinf(reach).all():  # then only the few directions in which the means differ matter
            whitener = whitener @ np.linalg.qr(((means - centre) @ whitener).T).Q
        return cls(centre, whitener, (means - centre) @ whitener, usual / counts, reach)

    def __call__(self, cues: list[np.ndarray]) -> np.ndarray:
        """Each window's odds of each domain: (windows, domains)."""
        distances = squared_distances((np.hstack(cues) - self.centre) @ self.whitener, self.means) - self.room
        distances[distances > self.reach] = np.inf
        odds = np.exp((distances.min(axis=1, keepdims=True) - distances) / _DOUBT)
        return odds / odds.sum(axis=1, keepdims=True)


def _whitener(errors: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, float]:
    """And the errors' mean square once they are whitened. The gains bring the embeddings to one scale."""
    count, dims = (scaled := errors * gains).shape
    shrinkage = (0.02 + 0.3 * dims / (count + dims)) * scaled.var() + 1e-3
    whitener = (gains[:, None] * whitening(scaled, shrinkage)).astype(np.float32)
    return whitener, float(((errors @ whitener) ** 2).sum() / count)
