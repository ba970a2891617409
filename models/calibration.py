"""From detector scores to one scale: normal sound near 0, and the default threshold at 1 in every domain."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from models.views import View

DEFAULT_RATE = 0.05
ENOUGH_GROUPS = 19  # the fewest whose highest score is a 5% threshold

Scaling = Literal["spread", "range"]

_VIEW_PRIOR = 8  # the usual spread counts as this many clips when views are weighed
_PRIOR = 4  # and as this many when the threshold is set
_SHARED = 0.4  # the usual correlation between two views' normal scores
_HALF_TRUST = 40  # groups at which the observed tail counts as much as the assumed one
_TAIL = 0.1
_CROWDED = 2.0  # usual spreads by which other days are expected to differ from the one that was heard


@dataclass(frozen=True)
class HeldOut:
    """Normal windows, each scored by detectors that never saw its group."""

    scores: np.ndarray  # (windows, views); NaN where the view's extractor has seen the window
    domains: np.ndarray  # (windows,) index into `names`
    groups: np.ndarray  # (windows,)
    names: list[str]
    crowded: frozenset[str]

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

    def deviations(self, scores: np.ndarray, domains: np.ndarray) -> np.ndarray:
        """(windows, views) -> (windows,), in spreads above the domain's centre."""
        return ((scores * self.weights[domains]).sum(axis=1) - self.centres[domains]) / self.spreads[domains]

    def scaled(self, deviations: np.ndarray, windows: float) -> np.ndarray:
        """The worst of many windows is expected to be high, so long clips are flagged no more often."""
        typical = self._limit(0.5, windows)
        return (deviations - typical) / (self._limit(DEFAULT_RATE, windows) - typical)

    def threshold(self, false_alarm_rate: float, windows: float = 1) -> float:
        return float(self.scaled(np.array(self._limit(false_alarm_rate, windows)), windows))

    def _limit(self, rate: float, windows: float) -> float:
        """The deviation that the worst of some normal windows passes at this rate."""
        level = (1 - rate) ** (1 / windows)
        groups = int(self.groups.sum())
        assumed = stdtrit(max(1, groups - len(self.groups)) + _PRIOR, level)
        trust = groups / (groups + _HALF_TRUST) if groups >= ENOUGH_GROUPS else 0
        return float((1 - trust) * assumed + trust * self._observed(level))

    def _observed(self, level: float) -> float:
        """A quantile of the residuals, with an exponential tail where they run out."""
        count = len(self.residuals)
        levels = np.arange(1, count + 1) / (count + 1)
        last = max(1 - _TAIL, 1 - 5 / count)
        start, known = np.interp([1 - _TAIL, min(level, last)], levels, self.residuals)
        if level <= last:
            return float(known)
        slope = (self.residuals[int((1 - _TAIL) * count) :] - start).mean()
        return float(known + max(slope, 0.4) * np.log((1 - last) / (1 - level)))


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
    if scaling == "range":
        spreads = _matched_ranges(errors, members, spreads)
    residuals = (errors / spreads[held.domains])[known]

    # A few clips that happen to agree are no reason to be stricter than the section as a whole.
    centres = np.where(groups < ENOUGH_GROUPS, np.maximum(means, raw[known].mean()), means)
    if scaling == "range":
        centres = means
    else:
        centres = centres + _CROWDED * _usual_spread(views, weights[0]) * np.array(
            [name in held.crowded for name in held.names]
        )
        spreads = spreads * np.sqrt(1 + 1 / np.maximum(groups, 1))
    order = np.argsort(residuals, kind="stable")
    return Calibration(weights, centres, spreads, groups, residuals[order], held.domains[known][order])


def _weights(held: HeldOut, views: list[View], shares: np.ndarray) -> np.ndarray:
    """A view that is steady on normal sound counts for more."""
    steadiness = np.zeros(len(views))
    for index in np.flatnonzero(shares):
        rows = np.isfinite(held.scores[:, index])
        count, usual = held.count(rows), views[index].detector.spread
        variance = (held.scores[rows, index].var() * count + _VIEW_PRIOR * usual**2) / (count - 1 + _VIEW_PRIOR)
        steadiness[index] = shares[index] / np.sqrt(variance)
    guards = np.array([view.guard for view in views])
    weights = steadiness * ~guards * np.array([[view.covers(name) for view in views] for name in held.names])
    return weights / weights.sum(axis=1, keepdims=True) + guards * shares


def _usual_spread(views: list[View], weights: np.ndarray) -> float:
    spreads = weights * np.array([view.detector.spread * (not view.guard) for view in views])
    return float(np.sqrt(_SHARED * spreads.sum() ** 2 + (1 - _SHARED) * (spreads**2).sum()))


def _matched_ranges(errors: np.ndarray, members: list[np.ndarray], spreads: np.ndarray) -> np.ndarray:
    """Spreads that give every domain's normal scores the maximum of the largest domain's (Gou et al.)."""
    highest = np.array([errors[rows].max(initial=0) for rows in members])
    largest = np.argmax([rows.sum() for rows in members])
    if highest[largest] == 0:
        return spreads
    return np.where(highest > 0, spreads[largest] * highest / highest[largest], spreads)
