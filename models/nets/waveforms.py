"""Training sound, decoded once into a scratch file so that memory does not grow with the data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.random import Generator

from models.progress import Progress
from models.recipes import TrainingSet
from models.sound.features import RATE, Sound

_FULL_SCALE = np.iinfo(np.int16).max


@dataclass(frozen=True)
class Waveforms:
    path: Path
    section_names: list[str]  # the machine type's own come first
    section_types: list[str]
    own_sections: int
    # One value for each clip:
    sections: np.ndarray
    domains: np.ndarray
    offsets: np.ndarray
    lengths: np.ndarray
    scales: np.ndarray

    @classmethod
    @contextmanager
    def of(cls, training_set: TrainingSet, progress: Progress) -> Iterator["Waveforms"]:
        sections = training_set.sections
        clips = [(index, r) for index, recordings in enumerate(sections.values()) for r in recordings]
        lengths, scales = [], []
        with TemporaryDirectory(prefix="stethos-") as folder:
            path = Path(folder, "waveforms")
            with path.open("wb") as file:
                for done, (_, recording) in enumerate(clips):
                    progress(done / len(clips), "reading clips")
                    samples = Sound(recording.audio()).samples(RATE)
                    lengths.append(len(samples))
                    scales.append(max(float(np.abs(samples).max()), 1e-9) / _FULL_SCALE)
                    file.write(np.rint(samples / scales[-1]).astype(np.int16).tobytes())
            yield cls(
                path,
                list(sections),
                [recordings[0].machine_type for recordings in sections.values()],
                len(training_set.own),
                np.array([index for index, _ in clips]),
                np.array([recording.domain for _, recording in clips]),
                np.cumsum([0, *lengths[:-1]]),
                np.array(lengths),
                np.array(scales, np.float32),
            )

    @property
    def own(self) -> np.ndarray:
        """Which clips are of the machine type that is being trained."""
        return self.sections < self.own_sections

    def seconds(self, among: np.ndarray) -> float:
        return float(self.lengths[among].sum()) / RATE

    def draw(self, rng: Generator, among: np.ndarray, count: int) -> np.ndarray:
        """Random clips from those marked, each section as often as any other."""
        odds = among / np.maximum(1, np.bincount(self.sections, among))[self.sections]
        return rng.choice(len(odds), count, p=odds / odds.sum())

    def crops(self, rng: Generator, clips: np.ndarray, length: int, grid: int = 1) -> np.ndarray:
        """A random stretch of each clip, starting at a multiple of `grid`: (clips, length). Short clips repeat."""
        starts = self.offsets[clips] + grid * rng.integers(np.maximum(0, self.lengths[clips] - length) // grid + 1)
        crops = np.empty((len(clips), length), np.float32)
        with self.path.open("rb", buffering=0) as file:
            for crop, start, clip in zip(crops, starts, clips, strict=True):
                file.seek(2 * start)
                crop[:] = np.resize(np.frombuffer(file.read(2 * min(length, self.lengths[clip])), np.int16), length)
        return crops * self.scales[clips, None]
