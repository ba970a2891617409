"""Training sound, decoded once into a scratch file so that memory does not grow with the data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from models.progress import Progress
from models.recipes import TrainingSet
from models.sound.features import RATE, Features

_FULL_SCALE = np.iinfo(np.int16).max
_LONGEST_CROP = 3 * RATE  # shorter clips are stored repeated
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Waveforms:
    path: Path
    device: torch.device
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
    def of(cls, training_set: TrainingSet, progress: Progress, device: torch.device = _CPU) -> Iterator["Waveforms"]:
        sections = training_set.sections
        clips = [(index, r) for index, recordings in enumerate(sections.values()) for r in recordings]
        lengths, scales = [], []
        with TemporaryDirectory(prefix="stethos-") as folder:
            path = Path(folder, "waveforms")
            with path.open("wb") as file:
                for done, (_, recording) in enumerate(clips):
                    progress(done / len(clips), "reading clips")
                    samples = Features(recording.audio()).samples(RATE)
                    lengths.append(len(samples))
                    scales.append(max(float(np.abs(samples).max()), 1e-9) / _FULL_SCALE)
                    samples = np.resize(samples, max(len(samples), _LONGEST_CROP))
                    file.write(np.rint(samples / scales[-1]).astype(np.int16).tobytes())
            yield cls(
                path,
                device,
                list(sections),
                [recordings[0].machine_type for recordings in sections.values()],
                len(training_set.own),
                np.array([index for index, _ in clips]),
                np.array([recording.domain for _, recording in clips]),
                np.cumsum([0, *np.maximum(lengths[:-1], _LONGEST_CROP)], dtype=np.int64),
                np.array(lengths),
                np.array(scales, np.float32),
            )

    @cached_property
    def samples(self) -> Tensor:
        """The whole file: on the GPU if that leaves half of its memory to the network, and otherwise mapped."""
        size = self.path.stat().st_size
        samples = torch.from_file(str(self.path), shared=True, size=size // 2, dtype=torch.int16)
        fits = self.device.type == "cuda" and size < torch.cuda.mem_get_info()[0] / 2
        return samples.to(self.device) if fits else samples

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

    def marked(self, rng: Generator, clips: np.ndarray, length: int, grid: int = 1) -> "Crops":
        """A random stretch of each clip, starting at a multiple of `grid`. Short clips repeat."""
        starts = self.offsets[clips] + grid * rng.integers(np.maximum(0, self.lengths[clips] - length) // grid + 1)
        return Crops(self, starts, self.scales[clips, None], length)

    def crops(self, rng: Generator, clips: np.ndarray, length: int, grid: int = 1) -> np.ndarray:
        """The same, read at once for NumPy to work on: (clips, length)."""
        starts = self.marked(rng, clips, length, grid).starts
        crops = np.empty((len(clips), length), np.float32)
        with self.path.open("rb", buffering=0) as file:
            for crop, start, clip in zip(crops, starts, clips, strict=True):
                file.seek(2 * start)
                crop[:] = np.resize(np.frombuffer(file.read(2 * min(length, self.lengths[clip])), np.int16), length)
        return crops * self.scales[clips, None]


@dataclass(frozen=True)
class Crops:
    """Stretches that are yet to be cut, so that a GPU can cut them from its own copy of the sound."""

    waveforms: Waveforms
    starts: np.ndarray
    scales: np.ndarray
    length: int

    def cut(self) -> Tensor:
        """(clips, length)"""
        assert self.length <= _LONGEST_CROP
        samples = self.waveforms.samples
        starts, scales = (torch.from_numpy(x).to(samples.device, non_blocking=True) for x in (self.starts, self.scales))
        return samples.unfold(0, self.length, 1)[starts] * scales
