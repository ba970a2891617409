"""A section's clips in every view's embedding. Stored, they make a refit a matter of seconds."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike

from models.baseline.quality import VERSION as QUALITY
from models.baseline.quality import SignalQuality
from models.baseline.speeds import log_speed
from models.sound.features import Features, Window, fills
from models.sound.recordings import Recording, digest_rows
from models.views.spectral import FINGERPRINT, HALVES, Spectral
from models.views.view import View

_WINDOWS_PER_TEN_SECONDS = 3
_MOST_WINDOWS = 60
_SPEED_FACTORS = 1.02, 1 / 1.02  # a machine's speed wanders so far with its load and its mains
_NOTHING = np.empty(0)


@dataclass(frozen=True)
class Table:
    """Windows of one length."""

    recordings: list[Recording]
    clips: np.ndarray  # (windows,) index of the recording
    ranks: np.ndarray  # (windows,) 0 for a clip's first window, 1 for its second, ...
    by_clip: Callable[[str], list[np.ndarray]]  # an embedding of each recording: (its windows, segments, dims)

    def points(self, key: str) -> np.ndarray:
        """(windows, segments, dims)"""
        clips, places = self.by_clip(key), zip(self.clips.tolist(), self.ranks.tolist(), strict=True)
        return np.array([clips[clip][rank] for clip, rank in places])

    def perturbations(self, key: str, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Some rows that are also embedded at other speeds, clips' first windows first, and (speeds, rows, 1, dims)."""
        rows = np.flatnonzero(np.array([len(windows) for windows in self.by_clip(_perturbed(key))])[self.clips])
        rows = rows[np.argsort(self.ranks[rows], kind="stable")[:most]]
        return rows, self[rows].points(_perturbed(key)).swapaxes(0, 1)[:, :, None] if len(rows) else _NOTHING

    @property
    def rates(self) -> np.ndarray:
        return np.array([recording.rate for recording in self.recordings])[self.clips]

    @property
    def speeds(self) -> np.ndarray:
        return np.array([log_speed(recording.rpm) for recording in self.recordings])[self.clips]

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, clips=self.clips[rows], ranks=self.ranks[rows])


Store = dict[str, dict[str, np.ndarray]]  # by kind and its version, then by the clip's digest


class Embeddings:
    def __init__(
        self, spectral: Spectral, views: list[View], channel: int | None, lengths: list[float], stored: bytes | None
    ) -> None:
        self._spectral, self._views, self._channel, self._lengths = spectral, views, channel, lengths
        self._stored: Store = defaultdict(dict, _unpacked(stored) if stored else {})
        self._kept: Store = defaultdict(dict)

    @property
    def halves(self) -> dict[str, np.ndarray]:
        return self._kept[HALVES]

    def add(self, recording: Recording, perturbed: bool) -> SignalQuality:
        """`perturbed` also embeds the clip at slightly other speeds."""
        features = cache(lambda: self._spectral.features(recording.audio(self._channel)))
        count = min(_MOST_WINDOWS, _WINDOWS_PER_TEN_SECONDS * max(1, round(recording.seconds / 10)))
        windows = cache(lambda length: features().windows(length, count))
        views = [view for view in self._views if recording.label == "anomaly" or view.covers(recording.domain)]
        sounds = cache(lambda: [(factor, _at_speed(features(), factor)) for factor in _SPEED_FACTORS])
        perturbations = cache(
            lambda length: [[Window(s, w.start / by, length) for by, s in sounds()] for w in windows(length)]
        )
        embedders = self._spectral.embedders(views)

        def embedded(key: str, length: float) -> ArrayLike:
            return [embedders[key](window) for window in windows(length)]

        def embedded_perturbations(key: str, length: float) -> ArrayLike:
            return [np.concatenate([embedders[key](window) for window in both]) for both in perturbations(length)]

        for length in (n for n in self._lengths if recording.label != "off" and fills(recording.seconds, n)):
            for key in embedders:
                self._keep(_kind(length, key), recording, partial(embedded, key, length))
            for key in (view.key for view in views if view.speed_perturbation and perturbed):
                self._keep(_kind(length, _perturbed(key)), recording, partial(embedded_perturbations, key, length))
        self._keep(HALVES, recording, lambda: self._spectral.halves(features()))
        quality = self._keep(QUALITY, recording, lambda: SignalQuality.of(features(), self._spectral).to_array())
        return SignalQuality.from_array(quality)

    def _keep(self, kind: str, recording: Recording, compute: Callable[[], ArrayLike]) -> np.ndarray:
        stored = self._stored[kind].get(recording.digest)
        kept = self._kept[kind][recording.digest] = np.array(compute()) if stored is None else stored
        return kept

    def table(self, recordings: list[Recording], length: float) -> Table:
        clips = [clip for clip, recording in enumerate(recordings) if fills(recording.seconds, length)]

        def by_clip(key: str) -> list[np.ndarray]:
            kept = self._kept[_kind(length, key)]
            return [kept.get(recording.digest, _NOTHING) for recording in recordings]

        counts = [len(windows) for windows in by_clip(FINGERPRINT) if len(windows)]
        ranks = [rank for count in counts for rank in range(count)]
        return Table(recordings, np.repeat(clips, counts).astype(int), np.array(ranks, int), by_clip)

    def to_bytes(self) -> bytes:
        """Three arrays for each kind, however many the clips."""
        arrays = {}
        for kind, clips in filter(lambda item: item[1], self._kept.items()):
            arrays[f"{kind}/digests"] = digest_rows(clips)
            arrays[f"{kind}/ends"] = np.cumsum([len(values) for values in clips.values()])
            arrays[f"{kind}/values"] = np.concatenate(list(clips.values()))
        return safetensors.numpy.save(arrays)


def _at_speed(features: Features, speed: float) -> Features:
    return Features(replace(features.audio, rate=round(features.audio.rate * speed)), features.skipped)


def _perturbed(key: str) -> str:
    return f"{key} perturbed"


@cache
def _kind(length: float, key: str) -> str:
    return f"{length:g}/{key}"


def _unpacked(data: bytes) -> Store:
    arrays, store = safetensors.numpy.load(data), {}
    for kind in {name.rpartition("/")[0] for name in arrays}:
        spans, values = pairwise([0, *arrays[f"{kind}/ends"].tolist()]), arrays[f"{kind}/values"]
        digests = arrays[f"{kind}/digests"].tobytes().hex(" ", 32).split()
        store[kind] = {digest: values[start:end] for digest, (start, end) in zip(digests, spans, strict=True)}
    return store
