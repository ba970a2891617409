"""A small network that learns to hear impacts through a section's own noise, from synthetic ones added to it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits

from models.nets.plan import Batch
from models.nets.synthetic import add_impacts
from models.nets.waveforms import Waveforms
from models.sound.features import RATE
from models.views.impacts import BACKGROUND, SHORT

_CHANNELS = 16


class ImpactClassifier(nn.Module):
    """Short frames -> the log odds of impacts, (segments, 1). All bands share the filters."""

    def __init__(self) -> None:
        super().__init__()
        self.filters = nn.Sequential(
            nn.Conv2d(1, _CHANNELS, (4, 6), 2, (1, 0), bias=False),
            nn.BatchNorm2d(_CHANNELS),
            nn.ReLU(),
            nn.Conv2d(_CHANNELS, _CHANNELS, (1, 3), (1, 2), bias=False),
            nn.BatchNorm2d(_CHANNELS),
            nn.ReLU(),
        )
        self.odds = nn.Sequential(
            nn.BatchNorm1d(_CHANNELS),
            nn.Conv1d(_CHANNELS, _CHANNELS, 3, padding=1),
            nn.ReLU(),
            nn.Conv1d(_CHANNELS, 1, 1),
        )

    def forward(self, spectrogram: Tensor) -> Tensor:
        levels, edge = spectrogram.transpose(1, 2), BACKGROUND // 2  # (segments, bins, frames)
        # ONNX Runtime pools in two dimensions twenty times faster than in one.
        rises = levels[..., edge:-edge] - avg_pool2d(levels[:, :, None], (1, BACKGROUND), 1)[:, :, 0]
        odds: Tensor = self.odds(self.filters(rises[:, None]).mean(dim=3))
        return odds.float().logsumexp(dim=2)


class ImpactObjective(nn.Module):
    def __init__(self, network: ImpactClassifier) -> None:
        super().__init__()
        self.network = network

    def forward(self, targets: Tensor, spectrogram: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(self.network(spectrogram)[:, 0], targets)


@dataclass(frozen=True)
class ImpactBatches:
    waveforms: Waveforms
    size: int

    def __call__(self, rng: Generator, done: float) -> Batch:
        crops = self.waveforms.crops(rng, self.waveforms.draw(rng, self.waveforms.own, self.size), RATE)
        targets = np.arange(self.size) % 2
        for row in np.flatnonzero(targets):
            crops[row] = add_impacts(rng, crops[row])
        return targets.astype(np.float32), SHORT(crops)
