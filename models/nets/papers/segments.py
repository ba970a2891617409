"""What the networks that classify sections share: their batches, and a standardised input."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from models.nets.plan import Batch
from models.nets.waveforms import Waveforms
from models.sound.features import RATE, Frontend


@dataclass(frozen=True)
class Segments:
    """Batches of section numbers, and the samples of random segments."""

    waveforms: Waveforms
    among: np.ndarray  # the clips to draw from
    frontend: Frontend
    frames: int
    shift: int
    size: int

    @property
    def per_epoch(self) -> float:
        return self.waveforms.seconds(self.among) * RATE / (self.frontend.hop * self.shift)

    def __call__(self, rng: Generator, done: float = 0) -> Batch:
        clips = self.waveforms.draw(rng, self.among, self.size)
        crops = self.waveforms.marked(rng, clips, self.frontend.samples(self.frames), self.frontend.hop * self.shift)
        return self.waveforms.sections[clips], crops

    def sample(self) -> np.ndarray:
        """Some segments' spectrograms."""
        rng = np.random.default_rng(0)
        clips = self.waveforms.draw(rng, self.among, max(self.size, 64))
        return self.frontend(self.waveforms.crops(rng, clips, self.frontend.samples(self.frames)))


class Standardise(nn.Module):
    """Brings levels near 0 and 1, by the mean and spread of a sample."""

    mean: Tensor
    spread: Tensor

    def __init__(self, segments: Segments) -> None:
        super().__init__()
        sample = segments.sample()
        self.register_buffer("mean", torch.tensor(sample.mean()))
        self.register_buffer("spread", torch.tensor(sample.std() + 1e-6))

    def forward(self, levels: Tensor) -> Tensor:
        return (levels - self.mean) / self.spread
