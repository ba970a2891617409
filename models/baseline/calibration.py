"""From detector scores to one scale: normal sound near 0, and the default threshold at 1 in every domain."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from models.views.view import View

DEFAULT_RATE = 0.05
ENOUGH_GROUPS = 19  # the fewest whose highest score is a 5% threshold

_VIEW_PRIOR = 8  # the usual spread counts as this many clips when views are weighed
_PRIOR = 4  # and as this many when the threshold is set
_SHARED = 0.4  # the usual correlation between two views' normal scores
_HALF_TRUST = 40  # groups at which the observed tail counts as much as the assumed one
_HALL_SLOPE = 0.8  # a hall's rare noises make a tail about twice as long as a Gaussian one
_CROWDED = 2.0  # usual spreads by which other days are expected to differ from the one that was heard


@dataclass(frozen=True)
class HeldOut:
    """Normal windows, each scored by detectors that never saw its group."""

    scores: np.ndarray  # (windows, views); NaN where the view's extractor has seen the window
    domains: np.ndarray  # (windows,) index into `names`
    groups: np.ndarray  # (windows,)
    names: list[str]
    crowded: frozenset[str] = frozenset()
    screened: bool = False  # whether suspects were left out

    def count(self, rows: np.ndarray) -> int:
        return len(np.unique(self.groups[rows]))


@dataclass(frozen=True)
class Calibration:
    weights: np.ndarray  # (domains, views)
    centres: np.ndarray  # (domains,)
    spreads: np.ndarray  # (domains,)
    groups: np.ndarray  # (domains,) how many independent recordings stand behind each
    residuals: np.ndarray  # the held-out scores, centred and scaled, in rising order
    residual_domains: np.ndarray
    tail: np.ndarray

    def deviations(self, scores: np.ndarray, odds: np.ndarray) -> np.ndarray:
        """(windows, views) and each one's odds of each domain -> (windows,), in spreads above its domain's centre."""
        return (np.vecdot(scores, odds @ self.weights) - odds @ self.centres) / (odds @ self.spreads)

    def scaled(self, deviations: np.ndarray, windows: float) -> np.ndarray:
        """The worst of many windows is expected to be high, so long clips are flagged no more often."""
        typical = self._limit(0.5, windows)
        return (deviations - typical) / (self._limit(DEFAULT_RATE, windows) - typical)

    def threshold(self, false_alarm_rate: float, windows: float = 1) -> float:
        return float(self.scaled(np.array(self._limit(false_alarm_rate, windows)), windows))

    def _limit(self, rate: float, windows: float) -> float:
        """The deviation that the worst of some normal windows passes at this rate."""
        level = (1 - rate) ** (1 / windows)
        known, slope = self.tail.tolist()
        return self._quantile(min(level, known)) + slope * max(0.0, math.log((1 - known) / (1 - level)))

    def _quantile(self, level: float) -> float:
        """Student's prediction from few clips, giving way to the observed quantile as they grow."""
        groups = int(self.groups.sum())
        assumed = scipy.special.stdtrit(max(1, groups - len(self.groups)) + _PRIOR, level)
        trust = groups / (groups + _HALF_TRUST) if groups >= ENOUGH_GROUPS else 0
        observed = np.interp(level * (len(self.residuals) + 1) - 1, np.arange(len(self.residuals)), self.residuals)
        return float((1 - trust) * assumed + trust * observed)


def _tail(residuals: np.ndarray, groups: int, screened: bool) -> np.ndarray:
    """Where the observed scores run out, and the slope of the exponential tail that takes over there."""
    if screened:  # the suspects may have been rare but healthy sounds, which will come again
        return np.array([1 - DEFAULT_RATE, 2.5 * _HALL_SLOPE])
    highest = residuals[int(0.9 * len(residuals)) :]
    return np.array([max(1 - DEFAULT_RATE, 1 - 5 / groups), max(_HALL_SLOPE, (highest - highest[0]).mean())])


@dataclass(frozen=True)
class DomainScores:
    """What each domain's held-out scores show. Every array is (domains,)."""

    means: np.ndarray
    spreads: np.ndarray
    highest: np.ndarray  # above the mean
    windows: np.ndarray
    groups: np.ndarray
    margins: np.ndarray  # for days that were not heard
    overall_mean: float


# Gives each domain's centre, its spread, and the spread that a new clip is expected to have.
Scaling = Callable[[DomainScores], tuple[np.ndarray, np.ndarray, np.ndarray]]


def by_spread(found: DomainScores) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # A few clips that happen to agree are no reason to be stricter than the section as a whole.
    centres = np.where(found.groups < ENOUGH_GROUPS, np.maximum(found.means, found.overall_mean), found.means)
    return centres + found.margins, found.spreads, found.spreads * np.sqrt(1 + 1 / np.maximum(found.groups, 1))


def by_range(found: DomainScores) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gives every domain's normal scores the mean and the maximum of the largest domain's (Gou et al.)."""
    spreads, largest = found.spreads, found.windows.argmax()
    if found.highest[largest]:
        spreads = np.where(found.highest > 0, spreads[largest] * found.highest / found.highest[largest], spreads)
    return found.means, spreads, spreads


def calibrate(held: HeldOut, views: list[View], shares: np.ndarray, scaling: Scaling) -> Calibration:
    """Weigh the views, then centre and scale each domain. A view whose share is 0 is left out."""
    weights = _weights(held, views, shares)
    used = weights[held.domains] > 0
    raw = np.where(used, held.scores * weights[held.domains], 0).sum(axis=1)
    members = [np.isfinite(raw) & (held.domains == domain) for domain in range(len(held.names))]
    groups = np.array([held.count(rows) for rows in members])
    # A domain's only recording is held out against other domains, which says nothing of its own spread.
    members = [rows & (count > 1 or groups.max() == 1) for rows, count in zip(members, groups, strict=True)]
    groups = np.array([held.count(rows) for rows in members])
    known = np.any(members, axis=0)

    means = np.array([raw[rows].mean() if rows.any() else raw[known].mean() for rows in members])
    errors = raw - means[held.domains]
    squares = np.array([(errors[rows] ** 2).sum() / max(1, rows.sum()) for rows in members]) * groups
    freedom = np.maximum(groups - 1, 0)
    pooled = (squares.sum() + _PRIOR * _usual_spread(views, weights[0]) ** 2) / (freedom.sum() + _PRIOR)
    spreads = np.sqrt((squares + ENOUGH_GROUPS * pooled) / (freedom + ENOUGH_GROUPS))
    highest = np.array([errors[rows].max(initial=0) for rows in members])
    margins = _CROWDED * _usual_spread(views, weights[0]) * np.array([name in held.crowded for name in held.names])
    found = DomainScores(means, spreads, highest, np.sum(members, axis=1), groups, margins, raw[known].mean())
    centres, observed, spreads = scaling(found)
    residuals = (errors / observed[held.domains])[known]
    order = np.argsort(residuals, kind="stable")
    tail = _tail(residuals[order], int(groups.sum()), held.screened)
    return Calibration(weights, centres, spreads, groups, residuals[order], held.domains[known][order], tail)


def _weights(held: HeldOut, views: list[View], shares: np.ndarray) -> np.ndarray:
    """A view that is steady on normal sound counts for more."""
    steadiness = np.zeros(len(views))
    for index in np.flatnonzero(shares):
        rows = np.isfinite(held.scores[:, index])
        count, usual = held.count(rows), views[index].detector.spread
        variance = (held.scores[rows, index].var() * count + _VIEW_PRIOR * usual**2) / (count - 1 + _VIEW_PRIOR)
        steadiness[index] = shares[index] / np.sqrt(variance)
    guards = np.array([view.detector.guard for view in views])
    weights = steadiness * ~guards * np.array([[view.covers(name) for view in views] for name in held.names])
    return weights / weights.sum(axis=1, keepdims=True) + guards * shares


def _usual_spread(views: list[View], weights: np.ndarray) -> float:
    spreads = weights * np.array([view.detector.spread * (not view.detector.guard) for view in views])
    return float(np.sqrt(_SHARED * spreads.sum() ** 2 + (1 - _SHARED) * (spreads**2).sum()))
