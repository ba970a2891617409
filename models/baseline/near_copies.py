"""Near copies. A clip that is calibrated against its own twin makes the threshold too tight."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import scipy

from models.detectors.base import squared_distances
from models.sound.recordings import Recording, by_domain

_PAUSE = timedelta(minutes=10)  # a longer gap ends a sitting
_SITTING = timedelta(hours=1)  # and a recorder that never pauses starts a new one this often
_FEWEST = 4  # groups needed to hold one out and still have a baseline
_STEADY = 2.0  # dB
_ALIKE, _UNLIKE = 1.25, 2.5  # against the distance between a clip's own halves
_ALL_ALIKE = 1.5  # the same, for the usual pair of a domain that is all one recording
_MOST_COMPARED = 3_000  # every pair is compared
_MOST_CUTS = 30  # more clips that sound alike are a steady machine, not one recording


@dataclass(frozen=True)
class Grouping:
    groups: np.ndarray  # one number per recording
    crowded: frozenset[str]  # domains with too few groups, whose groups had to be cut up


def grouped(recordings: list[Recording], halves: Mapping[str, np.ndarray] | None = None) -> Grouping:
    """Group one section's recordings by their `group`, else by when they were recorded, else by their sound.

    `halves` gives, by digest, the steady spectrum of each half of a clip: (2, bins).
    """
    names: dict[str, tuple[object, ...]] = {}
    crowded = set()
    for domain, members in by_domain(recordings).items():
        keys = _keys(members)
        alone = [digest for digest, key in keys.items() if key[0] == "alone"]
        if halves and 0 < len(alone) <= _MOST_COMPARED:
            keys |= _keys_by_sound(alone, np.array([halves[digest] for digest in alone]))
        if len(set(keys.values())) < min(_FEWEST, len(members)):
            crowded.add(domain)
            keys = {digest: ("block", place * _FEWEST // len(keys)) for place, digest in enumerate(keys)}
        names |= {digest: (domain, *key) for digest, key in keys.items()}
    numbers: dict[tuple[object, ...], int] = {}
    groups = [numbers.setdefault(names[recording.digest], len(numbers)) for recording in recordings]
    return Grouping(np.array(groups), frozenset(crowded))


def _keys(recordings: list[Recording]) -> dict[str, tuple[object, ...]]:
    """Each digest's group, with the members of a group side by side."""
    keys: dict[str, tuple[object, ...]] = {}
    start: datetime | None = None
    last: datetime | None = None
    for recording in sorted(
        recordings, key=lambda r: (r.group or "", r.recorded_at.timestamp() if r.recorded_at else 0)
    ):
        if recording.group:
            keys[recording.digest] = ("named", recording.group)
        elif time := recording.recorded_at:
            if not start or not last or time - last > _PAUSE or time - start >= _SITTING:
                start = time
            last = time
            keys[recording.digest] = ("sitting", start)
        else:
            keys[recording.digest] = ("alone", recording.digest)
    return keys


def _keys_by_sound(digests: list[str], halves: np.ndarray) -> dict[str, tuple[object, ...]]:
    """Clips are cuts of one recording if they are as alike as each one's own halves, and others are not or are few."""
    halves = (halves - halves.mean(axis=(0, 1))) / np.sqrt(halves.shape[2])
    own = np.linalg.norm(halves[:, 0] - halves[:, 1], axis=1)
    own = np.where(own < _STEADY, own, 0)  # a clip whose halves differ proves nothing
    if 1 < len(halves) <= _MOST_CUTS:
        between = squared_distances(halves[:, 1], halves[:, 0])[~np.eye(len(halves), dtype=bool)]
        if np.median(between) < (_ALL_ALIKE * np.median(own)) ** 2:
            return dict.fromkeys(digests, ("sound", 0))
    links = np.zeros((len(halves), len(halves)), bool)
    for rows in np.array_split(np.arange(len(halves)), len(halves) // 1_000 + 1):
        squares, scale = squared_distances(halves[rows, 1], halves[:, 0]), own[rows, None] * own
        others_differ = np.median(squares, axis=1, keepdims=True) > _UNLIKE**2 * scale
        links[rows] = (squares < _ALIKE**2 * scale) & others_differ
    _, labels = scipy.sparse.csgraph.connected_components(links, directed=False)
    sizes = np.bincount(labels)
    if (sizes <= _MOST_CUTS).sum() < _FEWEST:  # so few sets are operating modes
        return {}
    return {
        d: ("sound", label) for d, label in zip(digests, labels.tolist(), strict=True) if sizes[label] <= _MOST_CUTS
    }


def held_back(recordings: list[Recording], share: float, fewest: int) -> set[str]:
    """The digests of whole groups, from each domain of one section, that an extractor must not see."""
    groups = grouped(recordings).groups
    domains = np.array([recording.domain for recording in recordings])
    chosen: list[int] = []
    for domain in set(domains):
        present = np.unique(groups[domains == domain])
        chosen += list(present[: max(round(share * len(present)), min(fewest, (len(present) + 1) // 2))])
    return {recording.digest for recording, held in zip(recordings, np.isin(groups, chosen), strict=True) if held}
