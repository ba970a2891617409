"""How large a fault is when it is confirmed, so that its growth can be told."""

from collections.abc import Sequence

import numpy as np

from app.monitoring.evidence import Observation, Size

_LATEST = 9  # clips, as many as raise an alarm


def as_confirmed(flagged: Sequence[Observation]) -> tuple[float, Size]:
    """Its score and its size, from its alarm's clips in the order of their time."""
    zone = max(filter(None, (clip.size.zone for clip in flagged[-_LATEST:])), default=None)
    size = Size(_reached([c.size.rms for c in flagged]), _reached([c.size.velocity for c in flagged]), zone)
    return _reached([clip.score for clip in flagged]), size


def _reached(values: Sequence[float | None]) -> float:
    """What it is now, or often was. The very highest may be a bang, behind which the fault could grow unseen."""
    known = list(filter(None, values)) or [0.0]
    return float(max(np.quantile(known, 0.9, method="lower"), np.median(known[-_LATEST:])))
