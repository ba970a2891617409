"""A section's normal clips as every view hears them. Stored, they make a refit a matter of seconds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from models.audio import MIN_SECONDS
from models.recordings import Recording
from models.spectral import Spectral
from models.views import View

FINGERPRINT, TREBLE = "peaks", "highs"  # the views that explanations are drawn from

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
    points: dict[str, np.ndarray]  # view -> (windows, segments, dims)

    @property
    def fingerprints(self) -> np.ndarray:
        return self.points[FINGERPRINT][:, 0]

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.clips[rows], self.ranks[rows], {k: v[rows] for k, v in self.points.items()})


class Embeddings:
    def __init__(self, spectral: Spectral, views: list[View], lengths: list[float], stored: bytes | None) -> None:
        self._spectral, self._lengths = spectral, lengths
        self._embedders = {FINGERPRINT: spectral.peaks} | {view.name: view.embed for view in views}
        self._stored = safetensors.numpy.load(stored) if stored else {}
        self._arrays: dict[str, np.ndarray] = {}

    def add(self, recording: Recording) -> None:
        sound = None
        count = min(_MOST_WINDOWS, _WINDOWS_PER_TEN_SECONDS * max(1, round(recording.seconds / 10)))
        for length in self._lengths:
            for name, embed in self._embedders.items() if fills(recording.seconds, length) else ():
                key = self._key(recording, length, name)
                if key not in self._stored:
                    sound = sound or self._spectral.listen(recording.audio())
                    self._stored[key] = np.stack([embed(window) for window in sound.windows(length, count)])
                self._arrays[key] = self._stored[key]

    def table(self, recordings: list[Recording], length: float) -> Table:
        present = [(i, r) for i, r in enumerate(recordings) if fills(r.seconds, length)]
        counts = [len(self._arrays[self._key(r, length, FINGERPRINT)]) for _, r in present]
        return Table(
            np.repeat([i for i, _ in present], counts),
            np.concatenate([np.arange(count) for count in counts]),
            {
                name: np.concatenate([self._arrays[self._key(r, length, name)] for _, r in present])
                for name in self._embedders
            },
        )

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(self._arrays)

    def _key(self, recording: Recording, length: float, view: str) -> str:
        return f"{recording.digest}/{self._spectral.rate}/{length:g}/{view}"
