"""Find faulty clips among the "normal" ones, before they teach the detectors that a fault is normal."""

import numpy as np

_FEWEST_CLIPS = 40  # among fewer, a rare sound cannot be told from a fault
_AT_ONCE = 1_000
_SHRINKAGE = 0.1
_SEEDS = 150
# A share of the clips, and how many spreads from the rest a set of that size must lie.
_SETS = ((0.05, 3.0), (0.02, 3.5))
_ALONE = 4.5
_STAYS_OUT = 1.0
_MOST = 0.1  # a sound that more clips have is an operating mode
_ALIKE = 0.3  # the cosine between two clips' differences from the usual one
_APART = 6 * 3_600, 20 * 3_600  # seconds: the least and the most that make another occasion


def suspects(points: np.ndarray) -> np.ndarray:
    """Which of one domain's clips (clips, dims) sound unlike the rest."""
    if len(points) < _FEWEST_CLIPS:
        return np.zeros(len(points), bool)
    return np.concatenate([_suspects(part) for part in np.array_split(points, -(-len(points) // _AT_ONCE))])


def recurring(points: np.ndarray, odd: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Which odd clips have a sound that comes back on another day, with mostly ordinary clips in between.

    A blow-off comes and goes; a fault stays. In a period of under four days, a quarter of it stands for a day.
    `times` are in seconds, and NaN where unknown.
    """
    found, timed = np.zeros(len(points), bool), np.flatnonzero(np.isfinite(times))
    order = timed[np.argsort(times[timed], kind="stable")]
    places = np.flatnonzero(odd[order])
    if len(rows := order[places]):
        differences = points[rows] - np.median(points, axis=0)
        differences /= np.linalg.norm(differences, axis=1, keepdims=True) + 1e-9
        apart = np.abs(times[rows, None] - times[rows]) >= np.clip(np.ptp(times[timed]) / 4, *_APART)
        ranks = np.arange(len(rows))
        interrupted = np.abs(places[:, None] - places) > 2 * np.abs(ranks[:, None] - ranks)
        found[rows] = ((differences @ differences.T > _ALIKE) & apart & interrupted).any(axis=1)
    return found


def _suspects(points: np.ndarray) -> np.ndarray:
    out = np.zeros(len(points), bool)
    likeness = _likeness(points, out)
    usual = _log_distances(likeness, out)
    # Faults resemble each other, so each vouches for the next. They only stand out when they are left out together.
    for share, limit in _SETS:
        sets = _alike_sets(likeness, np.argsort(-usual, kind="stable"), max(2, round(share * len(points))))
        inverses = np.linalg.inv(np.eye(sets.shape[1]) - likeness[sets[:, :, None], sets[:, None, :]])
        strangeness = _spreads(np.median(np.log(np.einsum("sii->si", inverses) - 1 + 1e-9), axis=1), usual)
        if strangeness.max() > max(limit, np.median(strangeness) + 1):
            out[sets[strangeness.argmax()]] = True
    for _ in range(3):
        distances = _log_distances(_likeness(points, out), out)
        strangeness = _spreads(distances, distances)
        out = (strangeness > np.where(out, _STAYS_OUT, _ALONE)) & (distances > np.quantile(distances, 1 - _MOST))
    return out


def _likeness(points: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Inner products, once the clips that are in have been whitened. The last term lets their mean move too."""
    centred = points.astype(np.float64) - points[~out].mean(axis=0)
    scatter = centred[~out].T @ centred[~out]
    scatter += (_SHRINKAGE * np.diag(scatter).mean() + 1e-6) * np.eye(len(scatter))
    return centred @ np.linalg.solve(scatter, centred.T) + 1 / (~out).sum()


def _log_distances(likeness: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Each clip's log squared Mahalanobis distance from the other clips that are in."""
    own = np.diag(likeness)
    return np.log(own / np.where(out, 1, 1 - own) + 1e-9)


def _alike_sets(likeness: np.ndarray, strangest: np.ndarray, size: int) -> np.ndarray:
    """From each of the strangest clips, grow the set whose members are most alike: (sets, size)."""
    room = np.sqrt(1 - np.diag(likeness))
    ties = (likeness - np.diag(np.diag(likeness))) / np.outer(room, room)
    seeds = strangest[:_SEEDS]
    pull = ties[seeds]
    pull[np.arange(len(seeds)), seeds] = np.inf
    for _ in range(5):
        sets = np.argpartition(-pull, size, axis=1)[:, :size]
        members = np.zeros_like(pull)
        np.put_along_axis(members, sets, 1, axis=1)
        pull = members @ ties
    return sets


def _spreads(values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """How many robust spreads the values lie above the usual ones."""
    middle = np.median(usual)
    return (values - middle) / (1.4826 * np.median(np.abs(usual - middle)) + 0.01)
