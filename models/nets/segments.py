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
    """Batches of section numbers, and spectrograms of random segments."""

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
        crops = self.waveforms.crops(rng, clips, self.frontend.samples(self.frames), self.frontend.hop * self.shift)
        return self.waveforms.sections[clips], self.frontend(crops)


class Standardise(nn.Module):
    """Brings levels near 0 and 1, by the mean and spread of a sample."""

    mean: Tensor
    spread: Tensor

    def __init__(self, segments: Segments) -> None:
        super().__init__()
        _, sample = segments(np.random.default_rng(0))
        self.register_buffer("mean", torch.tensor(sample.mean()))
        self.register_buffer("spread", torch.tensor(sample.std() + 1e-6))

    def forward(self, levels: Tensor) -> Tensor:
        return (levels - self.mean) / self.spread
