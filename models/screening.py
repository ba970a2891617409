"""Find faulty clips among the "normal" ones, before they teach the detector that a fault is normal."""

import numpy as np

from models.detectors.base import squared_distances
from models.embeddings import Table
from models.spectral import BANDS
from models.views import View

_FEWEST_CLIPS = 40  # in a domain; among fewer, a rare sound cannot be told from a fault
_COMPANY = 0.08  # a sound that this share of the clips has is an operating mode
_SUSPECT = 4.0  # robust spreads above the median
_PANEL = 300  # windows that the others are compared with


def suspects(table: Table, domains: np.ndarray, views: list[View]) -> np.ndarray:
    """The clips that lie far from all but a few others. Faults resemble each other, so a twin proves nothing."""
    found = [np.empty(0, int)]
    for domain in np.unique(domains):
        part = table[domains == domain]
        clips = np.unique(part.clips)
        if len(clips) >= _FEWEST_CLIPS:
            panel = np.lexsort((part.clips, part.ranks))[:_PANEL]
            heard = [part.points[view.name][:, 0] for view in views if not (view.learned or view.guard or view.fewest)]
            isolation = np.concatenate([_isolation(points, panel) for points in heard])
            overall = _robust(isolation.mean(axis=0))
            worst_band = _robust(_robust(isolation.reshape(len(heard), BANDS, -1).mean(axis=0)).max(axis=0))
            strangeness = np.full(clips.max() + 1, -np.inf)
            np.maximum.at(strangeness, part.clips, np.maximum(overall, worst_band))
            strangest = np.argsort(-strangeness, kind="stable")[: int(_COMPANY * len(clips))]
            found.append(strangest[strangeness[strangest] > _SUSPECT])
    return np.concatenate(found)


def _isolation(points: np.ndarray, panel: np.ndarray) -> np.ndarray:
    """The log distance, in each band, within which a window has company: (bands, windows)."""
    rank = int(_COMPANY * len(panel)) + 1
    bands = np.split(points - points.mean(axis=0), BANDS, axis=1)
    return np.log([np.partition(squared_distances(band, band[panel]), rank)[:, rank] + 0.5 for band in bands]) / 2


def _robust(values: np.ndarray) -> np.ndarray:
    errors = values - np.median(values, axis=-1, keepdims=True)
    return errors / (1.4826 * np.median(np.abs(errors), axis=-1, keepdims=True) + 0.01)
