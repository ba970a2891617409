"""One clip cannot vouch for a sound. If it is a fault, it would teach the detectors that its like are normal."""

from collections import Counter
from contextlib import suppress

import numpy as np

from models.baseline.calibration import Scaling
from models.errors import Unfittable
from models.scoring.window_fit import shapes
from models.training.embeddings import Table
from models.training.fit_windows import Baseline, WindowFitter
from models.training.preflight import FEWEST_CLIPS
from models.views.spectral import FINGERPRINT
from models.views.view import View

_SUSPECT = 1.5  # a score. One healthy clip in twenty passes 1, so that takes a warning at its upload as well
_FAULTY = 2.5  # healthy clips seldom score so high


def lone_clips(baseline: Baseline, table: Table, views: list[View], scaling: Scaling) -> dict[str, float]:
    """By digest, the scores of the unconfirmed clips that the others would clearly flag."""
    scores: dict[int, float] = {}
    if len(np.unique(table.clips)) >= FEWEST_CLIPS:
        with suppress(Unfittable):  # of a recipe that has only a network, which has trained on most of the clips
            scores = WindowFitter(baseline, table, [v for v in views if not v.learned], scaling).clip_scores()
    flagged = sorted((clip for clip, score in scores.items() if score > 1), key=scores.__getitem__, reverse=True)
    if not flagged:
        return {}
    points, blocks = shapes(table.points(FINGERPRINT)), baseline.grouping.blocks

    def has_company(clip: int) -> bool:
        """Whether its sound is also in a clip that was held out with it."""
        own = table.clips == clip
        nearest = table.clips[~own][np.square(points[~own] - points[own].mean(axis=0)).sum(axis=1).argmin()]
        return nearest in flagged and blocks[nearest] == blocks[clip]

    lone, left = {}, Counter(baseline.domains[list(scores)].tolist())
    for clip in flagged:
        recording, domain = baseline.recordings[clip], baseline.domains[clip]
        is_doubted = (scores[clip] > _SUSPECT or recording.warning) and not recording.reviewed
        if is_doubted and left[domain] >= FEWEST_CLIPS and not has_company(clip):
            lone[recording.digest] = scores[clip]
            left[domain] -= 1
    return lone


def surely_faulty(lone: dict[str, float]) -> float:
    """How far the oddest is taken for a fault, from 0 to 1. A fault is no reason for a wider threshold."""
    return float(np.interp(max(lone.values(), default=0), (_SUSPECT, _FAULTY), (0, 1)))
