"""A Gaussian mixture."""

import warnings
from dataclasses import dataclass

import numpy as np

from models.detectors.base import Arrays, Detector, whitening


@dataclass(frozen=True)
class Gmm(Detector):
    """Scores rise with the negative log-likelihood; for one component they are the log Mahalanobis distance."""

    components: int = 4
    points_per_component: int = 1_000  # fewer points mean fewer components
    shrinkage: float = 0.02  # of the mean variance, added to each covariance: few clips cannot span all dimensions

    spread = 0.25

    def fit(self, points: np.ndarray, groups: np.ndarray) -> Arrays:
        components = min(self.components, len(points) // self.points_per_component)
        floor = self.shrinkage * float(points.var(axis=0).mean()) + 1e-9
        weights, means, whiteners = _mixture(points, components, floor) if components > 1 else _gaussian(points, floor)
        volumes = np.log(np.diagonal(whiteners, axis1=1, axis2=2) / np.sqrt(2 * np.pi)).sum(axis=1)
        return {
            "means": means.astype(np.float32),
            "whiteners": whiteners.astype(np.float32),
            "peaks": np.log(weights) + volumes,
        }

    def score(self, fit: Arrays, points: np.ndarray) -> np.ndarray:
        surprise = np.logaddexp.reduce(fit["peaks"]) - log_likelihood(fit, points)
        return np.log(2 * surprise / points.shape[1] + 1e-6) / 2


def _mixture(points: np.ndarray, components: int, floor: float) -> tuple[np.ndarray, ...]:
    from sklearn.exceptions import ConvergenceWarning  # serving never needs scikit-learn
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(components, reg_covar=floor, max_iter=30, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit(points.astype(np.float64))
    return mixture.weights_, mixture.means_, mixture.precisions_cholesky_


def _gaussian(points: np.ndarray, floor: float) -> tuple[np.ndarray, ...]:
    """One component needs no iterations, and a refit takes dozens of such fits."""
    mean = points.mean(axis=0, dtype=np.float64)
    return np.ones(1), mean[None], whitening(points - mean, floor)[None]


def log_likelihood(fit: Arrays, points: np.ndarray) -> np.ndarray:
    whitened = (points - fit["means"][:, None]) @ fit["whiteners"]  # (components, m, dims)
    return np.logaddexp.reduce(fit["peaks"][:, None] - (whitened**2).sum(axis=2) / 2, axis=0)
