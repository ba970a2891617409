"""Labelled faults shift weight to the views that hear them, if that helps on faults that had no say."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.baseline.calibration import Calibration
from models.baseline.near_copies import grouped
from models.scoring.window_fit import Fit
from models.training.embeddings import Table
from models.views.view import View

_SAY = 0.5  # the share of the weight that faults can move; the rest is kept for faults of other kinds
_HALF_SAY = 2  # faults that have half of that say
_FEWEST = 4  # separate faults: two to choose, and two to check
_FOUND = 2.0  # a fault that scores this is found, and gains nothing by scoring more


@dataclass(frozen=True)
class Faults:
    scores: dict[str, float]  # by digest; each with weights that it had no say in
    weighed: bool


def weigh(
    fit: Fit, views: list[View], shares: np.ndarray, calibrated: Callable[[np.ndarray], Calibration], faults: Table
) -> tuple[np.ndarray, Faults]:
    """The views' new shares. `calibrated` sets the threshold for any shares, so the false-alarm rate stays."""
    plain = calibrated(shares)
    scores, odds = fit.scores(views, plain, faults.points, fit.speeds(faults.points, faults.speeds))
    deaf = faults.rates[:, None] < [view.min_rate for view in views]
    scores = np.where(deaf, plain.centres[odds.argmax(axis=1)], scores)
    clips, starts, counts = np.unique(faults.clips, return_index=True, return_counts=True)
    recordings = [faults.recordings[clip] for clip in clips]

    def judged(calibration: Calibration) -> np.ndarray:
        worst = np.maximum.reduceat(calibration.deviations(scores, odds), starts)
        return np.array([calibration.scaled(*pair) for pair in zip(worst, counts.tolist(), strict=True)])

    # Each fault votes for the views in which it stands out.
    significance = plain.significance(scores)[np.arange(len(odds)), odds.argmax(axis=1)]
    judging = plain.weights.any(axis=0)
    votes = np.maximum(0, np.maximum.reduceat(significance, starts)) ** 2 * judging
    votes /= votes.sum(axis=1, keepdims=True) + 1

    def shifted(rows: np.ndarray) -> np.ndarray:
        say = _SAY * rows.sum() / (rows.sum() + _HALF_SAY)
        return (1 - say) * shares + say * (shares @ judging) * votes[rows].mean(axis=0)

    before = judged(plain)
    groups = grouped(recordings).groups
    after, halves = before.copy(), groups % 2 == 0
    if groups.max() + 1 >= _FEWEST:
        for half in (halves, ~halves):
            after[half] = judged(calibrated(shifted(~half)))[half]
    helps = bool(np.minimum(after, _FOUND).sum() > np.minimum(before, _FOUND).sum())
    found = dict(zip((r.digest for r in recordings), (after if helps else before).tolist(), strict=True))
    return shifted(halves | ~halves) if helps else shares, Faults(found, helps)
