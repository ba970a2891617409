from abc import ABC, abstractmethod

import numpy as np
import scipy

Arrays = dict[str, np.ndarray]

_FOLDS = 8


class Detector(ABC):
    """A fit is plain arrays, so it holds no code and outlives any library's version.

    Scores are like the logarithm of a distance, which makes their spread alike from machine to machine.
    """

    spread: float  # the usual spread of normal scores; few clips lean on it
    guard = False  # scores 0 on normal sound, so it is added to the others' weighted mean

    @abstractmethod
    def fit(self, points: np.ndarray, groups: np.ndarray) -> Arrays:
        """Learn from normal points (n, dims). Points of one group (n,) are near copies."""

    @abstractmethod
    def score(self, fit: Arrays, points: np.ndarray) -> np.ndarray:
        """(m, dims) -> (m,); higher is stranger. No point affects another's score."""

    def fit_and_hold_out(self, points: np.ndarray, groups: np.ndarray, wanted: np.ndarray) -> tuple[Arrays, np.ndarray]:
        """The fit, and each wanted point's score by a fit that has not seen its group."""
        folds = np.unique(groups[wanted], return_inverse=True)[1] % _FOLDS
        scores = np.empty(len(folds))
        for fold in np.unique(folds):
            kept = ~np.isin(groups, groups[wanted][folds == fold])
            scores[folds == fold] = self.score(self.fit(points[kept], groups[kept]), points[wanted][folds == fold])
        return self.fit(points, groups), scores


def squared_distances(points: np.ndarray, references: np.ndarray) -> np.ndarray:
    """(..., m, dims) and (..., n, dims) -> (..., m, n). Centre both first, or float32 loses the small ones."""
    distances = (-2 * points) @ references.swapaxes(-1, -2)
    distances += np.einsum("...i,...i->...", references, references)[..., None, :]
    distances += np.einsum("...i,...i->...", points, points)[..., None]
    return np.maximum(distances, 0, out=distances)


def whitening(errors: np.ndarray, floor: float) -> np.ndarray:
    """The triangular matrix that takes the errors' covariance, with a floor added, to the identity."""
    covariance = errors.T @ errors / len(errors) + floor * np.eye(errors.shape[1])
    return scipy.linalg.lapack.dtrtri(scipy.linalg.cholesky(covariance, check_finite=False))[0]
