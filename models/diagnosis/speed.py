"""A change of speed, heard: every line of a machine's sound moves by the same factor."""

import numpy as np
import scipy

from models.diagnosis.spectra import LOG_STEP, Spectra

_WIDEST = 0.3  # the natural logarithm of the largest change that is looked for
_LEAST_LINES = 3
_LEAST_LIKENESS = 0.4
_CLEARLY = 1.5  # times the likeness with no change


def speed_ratio(clip: Spectra, normal: Spectra) -> float:
    """The clip's speed over the normal recording's; 1 where that cannot be told."""
    ours, theirs = clip.pattern, normal.pattern
    if not (size := np.linalg.norm(ours) * np.linalg.norm(theirs)):
        return 1.0
    reach = round(_WIDEST / LOG_STEP)
    likeness = sum(np.correlate(np.pad(a, reach), b) for a, b in zip(ours, theirs, strict=True)) / size
    best = int(np.argmax(likeness))
    shared = np.pad(ours, ((0, 0), (reach, reach)))[:, best : best + ours.shape[1]] * theirs
    lines = scipy.ndimage.label(shared.ravel())[1]
    clear = likeness[best] >= max(_LEAST_LIKENESS, _CLEARLY * likeness[reach]) and lines >= _LEAST_LINES
    return float(np.exp((best - reach) * LOG_STEP)) if clear else 1.0
