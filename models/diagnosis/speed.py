"""A change of speed, estimated from the sound: every line of a machine's sound moves by the same factor."""

import numpy as np
import scipy.ndimage

from models.diagnosis.spectra import LOG_STEP, Spectra

_WIDEST = 0.3  # the natural logarithm of the largest change that is looked for
_LEAST_LINES = 3
_LEAST_CORRELATION = 0.4
_CLEARLY = 1.5  # times the correlation with no change


def speed_ratio(clip: Spectra, normal: Spectra) -> float:
    """The clip's speed over the normal recording's; 1 where no change is clear."""
    ours, theirs = clip.log_peaks, normal.log_peaks
    if not (size := np.linalg.norm(ours) * np.linalg.norm(theirs)):
        return 1.0
    reach = round(_WIDEST / LOG_STEP)
    correlation = sum(np.correlate(np.pad(a, reach), b) for a, b in zip(ours, theirs, strict=True)) / size
    best = int(np.argmax(correlation))
    shared = np.pad(ours, ((0, 0), (reach, reach)))[:, best : best + ours.shape[1]] * theirs
    lines = scipy.ndimage.label(shared.ravel())[1]
    clear = correlation[best] >= max(_LEAST_CORRELATION, _CLEARLY * correlation[reach]) and lines >= _LEAST_LINES
    return float(np.exp((best - reach) * LOG_STEP)) if clear else 1.0
