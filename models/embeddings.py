"""A section's normal clips as every view hears them. Stored, they make a refit a matter of seconds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike

from models.audio import MIN_SECONDS
from models.condition import Condition
from models.recordings import Recording
from models.spectral import Spectral
from models.views import View

# The views that explanations and screening draw on.
FINGERPRINT, TREBLE, JOINT = "peaks", "highs", "joint"

_WINDOWS_PER_TEN_SECONDS = 3
_MOST_WINDOWS = 60


def fills(seconds: float, length: float) -> bool:
    """Whether a clip is long enough to count as a window of this length."""
    return seconds >= MIN_SECONDS * length


@dataclass(frozen=True)
class Table:
    """Windows of one length."""

    clips: np.ndarray  # (windows,) index of the recording
    ranks: np.ndarray  # (windows,) 0 for a clip's first window, 1 for its second, ...
    embedding: Callable[[int, str], np.ndarray]  # of a recording by a view: (its windows, segments, dims)

    def points(self, view: str) -> np.ndarray:
        """(windows, segments, dims)"""
        places = zip(self.clips.tolist(), self.ranks.tolist(), strict=True)
        return np.array([self.embedding(clip, view)[rank] for clip, rank in places])

    @cached_property
    def fingerprints(self) -> np.ndarray:
        return self.points(FINGERPRINT)[:, 0]

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, clips=self.clips[rows], ranks=self.ranks[rows])


class Embeddings:
    def __init__(self, spectral: Spectral, views: list[View], lengths: list[float], stored: bytes | None) -> None:
        self._spectral, self._views, self._lengths = spectral, views, lengths
        self._stored = safetensors.numpy.load(stored) if stored else {}
        self._arrays: dict[str, np.ndarray] = {}
        self.halves: dict[str, np.ndarray] = {}

    def add(self, recording: Recording) -> Condition:
        sound = cache(lambda: self._spectral.listen(recording.audio()))
        count = min(_MOST_WINDOWS, _WINDOWS_PER_TEN_SECONDS * max(1, round(recording.seconds / 10)))
        windows = cache(lambda length: sound().windows(length, count))
        embedders = {FINGERPRINT: self._spectral.peaks} | {
            v.name: v.embed for v in self._views if v.covers(recording.domain)
        }
        for length in self._lengths if recording.label == "normal" else ():
            for name, embed in embedders.items() if fills(recording.seconds, length) else ():
                self._keep(self._key(recording, length, name), lambda: [embed(w) for w in windows(length)])  # noqa: B023
        self.halves[recording.digest] = self._keep(
            self._key(recording, 0, "halves"), lambda: self._spectral.halves(sound())
        )
        condition = self._keep(
            self._key(recording, 0, "condition"), lambda: Condition.of(sound(), self._spectral).to_array()
        )
        return Condition.from_array(condition)

    def _keep(self, key: str, compute: Callable[[], ArrayLike]) -> np.ndarray:
        self._arrays[key] = self._stored[key] if key in self._stored else np.array(compute())
        return self._arrays[key]

    def table(self, recordings: list[Recording], length: float) -> Table:
        def embedding(clip: int, view: str) -> np.ndarray:
            return self._arrays[self._key(recordings[clip], length, view)]

        clips = [clip for clip, recording in enumerate(recordings) if fills(recording.seconds, length)]
        counts = [len(embedding(clip, FINGERPRINT)) for clip in clips]
        return Table(np.repeat(clips, counts), np.concatenate([np.arange(count) for count in counts]), embedding)

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(self._arrays)

    def _key(self, recording: Recording, length: float, view: str) -> str:
        return f"{recording.digest}/{recording.channel}/{self._spectral.rate}/{length:g}/{view}"
