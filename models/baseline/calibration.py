"""From the views' scores to one scale: normal sound near 0, and the default threshold at 1 in every domain."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import scipy

from models.views.view import View

DEFAULT_RATE = 0.05
ENOUGH_GROUPS = 19  # the fewest whose highest score is a 5% threshold

# From each domain's highest held-out deviation and its groups: how much wider than the section's its own deviations
# are, and how much wider new ones are expected to be.
Scaling = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

# The sets are those of benchmarks/README.md. Rates are of false alarms.
# Recordings that a usual spread counts as. With none, `corpus` scores 3.5 points less.
_PRIOR_GROUPS = 6
# Recordings from which the observed spreads and quantiles are trusted in full. At 1, `corpus` scores 5 less.
_FULL_TRUST = 90
# Per spread: the soft maximum's sharpness at full trust. With the mean, `noisy-bearing` scores 6 points less.
_SHARPEST = 3.0
# Between two views' normal scores; 0.3 to 0.6 on four sets of five. At 0, the rate on `corpus` is a third higher.
_VIEW_CORRELATION = 0.4
# As a share of the likeliest domain's odds. At 1, a simulated rare domain that sounds like the usual one gets 72%.
_PLAUSIBLE_ODDS = 0.1
# Spreads for each fall of the rate by e. At 0, a chosen 1% is 2.4% and not 0.8% after 30 simulated clips.
_LEAST_TAIL_SLOPE = 0.8
# Usual spreads by which other days differ from the one recorded, by its seconds: a short one shows even less of how the
# sound varies. Five cuts of a real clip of 10 s give 7%; with 4 they give 19%, and with 1.6 over half.
_FEW_GROUPS_MARGINS = (10.0, 25.0), (5.0, 1.6)
# The quantile up to which suspects widen the threshold. They may be faults, and must not deafen the section.
_WIDEST_LEVEL = 0.99
# Spreads by which few clips' threshold rises, times the share of suspects. Without its highest twentieth, a normal
# sample's threshold falls by 0.3 spreads.
_SUSPECTS_MARGIN = 6.0


@dataclass(frozen=True)
class HeldOut:
    """Normal windows, each scored by detectors that never saw its block."""

    scores: np.ndarray  # (windows, views); NaN where a view cannot judge the window, or its extractor has seen it
    domains: np.ndarray  # (windows,) index into `names`
    groups: np.ndarray  # (windows,)
    names: list[str]
    clips: int
    too_few_groups: frozenset[str] = frozenset()
    left_out: float = 0.0  # the share of the normal clips that are suspects, and not among these
    seconds: float = math.inf  # that the clips span

    def members(self, rows: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Which of these rows calibrate each domain, and how many groups they are."""
        members = [rows & (self.domains == domain) for domain in range(len(self.names))]
        groups = np.array([len(np.unique(self.groups[own])) for own in members])
        # A domain's only recording is held out against other domains, which says nothing of its own spread.
        telling = (groups > 1) | (groups.max() == 1)
        return [own & tells for own, tells in zip(members, telling, strict=True)], groups * telling


@dataclass(frozen=True)
class Calibration:
    weights: np.ndarray  # (domains, views), 1 in all; a guard has none
    centres: np.ndarray  # (domains, views)
    spreads: np.ndarray  # (domains, views)
    guards: np.ndarray  # (views,) 1 for a guard in use
    averaged: np.ndarray  # (views,) 1 for one that stays outside the soft maximum
    sharpness: np.ndarray  # (1,) of the soft maximum: near 0 it is the mean
    offset: np.ndarray  # (1,) the soft maximum's mean
    scales: np.ndarray  # (domains,) and its spread, widened where few clips stand behind it
    groups: np.ndarray  # (domains,) how many independent recordings stand behind each
    residuals: np.ndarray  # the held-out deviations, in rising order
    residual_domains: np.ndarray
    residual_rows: np.ndarray  # each one's window
    tail: np.ndarray  # the quantile at which the exponential tail starts, and its slope
    left_out: np.ndarray  # (1,) the share of the normal clips that are not among the residuals, and will be flagged

    def deviations(self, scores: np.ndarray, odds: np.ndarray) -> np.ndarray:
        """(windows, views) and each one's odds of each domain -> (windows,), in spreads above the normal centre.

        A window is held to the most lenient domain that it may well be of.
        """
        significance = (scores[:, None] - self.centres) / self.spreads  # (windows, domains, views)
        fused = (_fused(significance, self.weights, self.averaged, self.sharpness) - self.offset) / self.scales
        return np.where(plausible(odds), fused, np.inf).min(axis=1) + scores @ self.guards

    def scaled(self, deviations: np.ndarray, windows: float) -> np.ndarray:
        """The worst of many windows is expected to be high, so long clips are flagged no more often."""
        typical = self._limit(0.5, windows)
        return (deviations - typical) / (self._limit(DEFAULT_RATE, windows) - typical)

    def threshold(self, false_alarm_rate: float, windows: float = 1) -> float:
        return float(self.scaled(np.array(self._limit(false_alarm_rate, windows)), windows))

    @cached_property
    def _limit(self) -> Callable[[float, float], float]:
        return lru_cache(16)(self._passed)

    def _passed(self, rate: float, windows: float) -> float:
        """The deviation that the worst of some normal windows passes at this rate."""
        level = (1 - rate) ** (1 / windows)
        known, slope = self.tail.tolist()
        return self._quantile(min(level, known)) + slope * max(0.0, math.log((1 - known) / (1 - level)))

    def _quantile(self, level: float) -> float:
        """Student's prediction from few clips, giving way to the observed quantile as they grow."""
        groups = int(self.groups.sum())
        assumed = scipy.special.stdtrit(max(1, groups - len(self.groups)) + _PRIOR_GROUPS, level)
        trust = _trust(groups) if groups >= ENOUGH_GROUPS else 0
        # Suspects may be healthy, and then use up their share of the rate.
        assumed += _SUSPECTS_MARGIN * (left_out := float(self.left_out[0]))
        level = min(level / (1 - left_out), max(level, _WIDEST_LEVEL))
        observed = np.interp(level * (len(self.residuals) + 1) - 1, np.arange(len(self.residuals)), self.residuals)
        return float((1 - trust) * assumed + trust * observed)


def _trust(recordings: int) -> float:
    """How far what was observed counts against what is usual, from 0 to 1."""
    return min(1.0, recordings / _FULL_TRUST)


def plausible(odds: np.ndarray) -> np.ndarray:
    return odds >= _PLAUSIBLE_ODDS * odds.max(axis=1, keepdims=True)


def by_spread(highest: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Student's prediction is wider in a domain with fewer clips than the largest, whose own the threshold has.

    A domain of a clip or two often sounds like another, so it must not loosen that one's threshold.
    """
    groups = np.where(groups > _PRIOR_GROUPS, groups, groups.max())
    limits = scipy.special.stdtrit(groups - 1 + _PRIOR_GROUPS, 1 - DEFAULT_RATE)
    return np.ones(len(groups)), np.sqrt(1 + 1 / groups) * limits / limits.min()


def by_range(highest: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives every domain's normal scores the mean and the maximum of the largest domain's (Gou et al.)."""
    largest = highest[groups.argmax()]
    widths = np.where(highest > 0, highest / largest, 1) if largest else np.ones(len(groups))
    return widths, widths


def calibrate(held: HeldOut, views: list[View], shares: np.ndarray, scaling: Scaling) -> Calibration:
    """Standardise each view in each domain, and then their soft maximum. A view whose share is 0 is left out."""
    guards = np.array([float(view.detector.guard and share > 0) for view, share in zip(views, shares, strict=True)])
    weights = shares * np.array(
        [[view.covers(name) and not view.detector.guard for view in views] for name in held.names]
    )
    weights = weights / weights.sum(axis=1, keepdims=True)
    means, centres, spreads = np.zeros_like(weights), np.zeros_like(weights), np.ones_like(weights)
    for index in np.flatnonzero(weights.any(axis=0)):
        found = _standardised(held, held.scores[:, index], views[index].detector.spread)
        means[:, index], centres[:, index], spreads[:, index] = found

    scores = np.where((weights[held.domains] > 0) | (guards > 0), held.scores, 0)
    members, groups = held.members(np.isfinite(scores.sum(axis=1)))
    known = np.any(members, axis=0)
    scores, domains = scores[known], held.domains[known]
    # With few clips the spreads are guesses, and the highest of several guesses is mostly the worst one.
    sharpness = np.array([_SHARPEST * _trust(held.clips)])
    averaged = np.array([float(view.averaged) for view in views])
    averaged *= (weights @ (1 - averaged)).all()
    fused = _fused((scores - means[domains]) / spreads[domains], weights[domains], averaged, sharpness)
    usual = _VIEW_CORRELATION + (1 - _VIEW_CORRELATION) * (weights[groups.argmax()] ** 2).sum()
    freedom = np.maximum(groups - 1, 0).sum()
    spread = np.sqrt((fused.var() * groups.sum() + _PRIOR_GROUPS * usual) / (freedom + _PRIOR_GROUPS))
    residuals = (fused - fused.mean()) / spread
    observed, expected = scaling(np.array([residuals[domains == d].max(initial=0) for d in range(len(groups))]), groups)
    residuals = residuals / observed[domains] + scores @ guards

    order = np.argsort(residuals, kind="stable")
    highest = residuals[order][int((1 - 2 * DEFAULT_RATE) * len(residuals)) :]  # around the threshold
    tail = np.array([1 - DEFAULT_RATE, max(_LEAST_TAIL_SLOPE, (highest - highest[0]).mean())])
    scales = spread * expected
    offset = fused.mean(keepdims=True)
    held_out = residuals[order], domains[order], np.flatnonzero(known)[order]
    left_out = np.array([held.left_out])
    of_views = weights, centres, spreads, guards, averaged
    return Calibration(*of_views, sharpness, offset, scales, groups, *held_out, tail, left_out)


def _standardised(held: HeldOut, scores: np.ndarray, usual: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One view's mean in each domain, the centre to which new windows are held, and the spread."""
    members, groups = held.members(np.isfinite(scores))
    overall = scores[np.any(members, axis=0)].mean()
    means = np.array([scores[rows].mean() if rows.any() else overall for rows in members])
    squares = np.array([scores[rows].var() if rows.any() else 0 for rows in members]) * groups
    freedom = np.maximum(groups - 1, 0)
    pooled = (squares.sum() + _PRIOR_GROUPS * usual**2) / (freedom.sum() + _PRIOR_GROUPS)
    spreads = np.sqrt((squares + _PRIOR_GROUPS * pooled) / (freedom + _PRIOR_GROUPS))
    # A few clips that happen to agree are no reason to be stricter than the section as a whole.
    scarce = groups < ENOUGH_GROUPS
    centres = np.where(scarce, np.maximum(means, overall), means)
    spreads = np.where(scarce, np.maximum(spreads, np.sqrt(pooled)), spreads)
    margin = np.interp(held.seconds, *_FEW_GROUPS_MARGINS)
    margins = margin * usual * np.array([name in held.too_few_groups for name in held.names])
    return means, centres + margins, spreads


def _fused(significance: np.ndarray, weights: np.ndarray, averaged: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """An embedding hears the same faults as the other views through other noise, so their mean is the surest."""
    others = weights * (1 - averaged)
    share = others.sum(axis=-1)
    highest = _soft_maximum(significance, others / share[..., None], sharpness)
    return share * highest + np.vecdot(significance, weights - others)


def _soft_maximum(significance: np.ndarray, weights: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """Over the last axis. An average would mask the one view that detects a fault."""
    powers = np.where(weights > 0, significance * sharpness, -np.inf)
    highest = powers.max(axis=-1, keepdims=True)
    return (np.log(np.vecdot(np.exp(powers - highest), weights)) + highest[..., 0]) / sharpness
