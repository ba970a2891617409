"""Near copies. A clip that is calibrated against its own twin makes the threshold too tight."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import scipy

from models.detectors.base import squared_distances
from models.sound.recordings import Recording, by_domain

Key = tuple[object, ...]

_PAUSE = timedelta(minutes=10)  # a longer gap ends a session
_SESSION = timedelta(hours=1)  # and a recorder that never pauses starts a new one this often
_FEWEST = 4  # groups needed to hold one out and still have a baseline
_MOST_BLOCKS = 8
_STEADY = 2.0  # dB
_ALIKE, _UNLIKE = 1.25, 2.5  # against the distance between a clip's own halves
_ONE_RECORDING = 1.4  # likewise, the median: cuts of one recording mostly measure 1 to 1.3, and separate ones 1.5 to 9
_MOST_COMPARED = 3_000  # every pair is compared
_MOST_CUTS = 30  # more clips that sound alike are a steady machine, not one recording


@dataclass(frozen=True)
class Grouping:
    groups: np.ndarray  # one number per recording; each group is one independent piece of evidence
    blocks: np.ndarray  # likewise; a block is whole groups from one stretch of time, and is held out together
    too_few_groups: frozenset[str]  # domains with too few groups, whose groups had to be cut up

    def of_windows(self, clips: np.ndarray, domains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each window's group and block, given each clip's in the order of time. Few long recordings are cut up."""
        groups, blocks = self.groups[clips], self.blocks[clips]
        for domain in set(self.too_few_groups):
            rows = np.flatnonzero(domains == domain)
            if len(np.unique(groups[rows])) < _FEWEST:
                rows = rows[np.argsort(groups[rows], kind="stable")]
                groups[rows] = blocks[rows] = _runs(len(rows), _FEWEST) - _FEWEST * (1 + rows.min(initial=0))
        return groups, blocks


def grouped(recordings: list[Recording], halves: Mapping[str, np.ndarray] | None = None) -> Grouping:
    """Group one section's recordings by their `group`, else by when they were recorded, else by their sound.

    `halves` gives, by digest, the steady spectrum of each half of a clip: (2, bins).
    """
    groups: dict[str, Key] = {}
    blocks: dict[str, Key] = {}
    too_few_groups = set()
    for domain, members in by_domain(recordings).items():
        keys = _keys(members)
        alone = [digest for digest, key in keys.items() if key[0] == "alone"]
        if halves and 0 < len(alone) <= _MOST_COMPARED:
            keys |= _keys_by_sound(alone, np.array([halves[digest] for digest in alone]))
        if len(set(keys.values())) < min(_FEWEST, sum(member.pieces for member in members)):
            too_few_groups.add(domain)
            keys = {digest: ("cut", run) for digest, run in zip(keys, _runs(len(keys), _FEWEST), strict=True)}
        stretches = _stretches(members, keys)
        groups |= {digest: (domain, *key) for digest, key in keys.items()}
        blocks |= {digest: (domain, *stretches.get(key, key)) for digest, key in keys.items()}
    return Grouping(_numbered(recordings, groups), _numbered(recordings, blocks), frozenset(too_few_groups))


def _runs(count: int, runs: int) -> np.ndarray:
    return np.arange(count) * runs // max(1, count)


def _numbered(recordings: list[Recording], keys: dict[str, Key]) -> np.ndarray:
    numbers: dict[Key, int] = {}
    return np.array([numbers.setdefault(keys[recording.digest], len(numbers)) for recording in recordings])


def _stretches(recordings: list[Recording], keys: dict[str, Key]) -> dict[Key, Key]:
    """The block of each group that has a time. Later days differ from these as these differ from each other.

    There is about one block a day, and all have as many groups, so that no day with few clips is left to stand alone.
    """
    times = {keys[r.digest]: r.recorded_at.timestamp() for r in recordings if r.recorded_at}
    days = (max(times.values(), default=0) - min(times.values(), default=0)) / 86_400
    runs = _runs(len(times), min(_MOST_BLOCKS, max(_FEWEST, math.ceil(days))))
    return {key: ("stretch", run) for key, run in zip(sorted(times, key=times.__getitem__), runs, strict=True)}


def _keys(recordings: list[Recording]) -> dict[str, Key]:
    """Each digest's group, with the members of a group side by side."""
    keys: dict[str, Key] = {}
    start: datetime | None = None
    last: datetime | None = None
    for recording in sorted(
        recordings, key=lambda r: (r.group or "", r.recorded_at.timestamp() if r.recorded_at else 0)
    ):
        if recording.group:
            keys[recording.digest] = ("named", recording.group)
        elif time := recording.recorded_at:
            if not start or not last or time - last > _PAUSE or time - start >= _SESSION:
                start = time
            last = time
            keys[recording.digest] = ("session", start)
        else:
            keys[recording.digest] = ("alone", recording.digest)
    return keys


def _keys_by_sound(digests: list[str], halves: np.ndarray) -> dict[str, Key]:
    """Clips are cuts of one recording if they are as alike as each one's own halves, and most others are not.

    A few clips that are all so alike show no more of how the sound varies than one recording does.
    """
    halves = (halves - halves.mean(axis=(0, 1))) / np.sqrt(halves.shape[2])
    own = np.linalg.norm(halves[:, 0] - halves[:, 1], axis=1)
    own = np.where(own < _STEADY, own, 0)  # a clip whose halves differ proves nothing
    if 1 < len(halves) < 2 * _FEWEST:
        between = squared_distances(halves[:, 1], halves[:, 0])[~np.eye(len(halves), dtype=bool)]
        if np.sqrt(np.median(between)) < _ONE_RECORDING * np.median(own):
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
