"""A small network that learns to detect impacts in a section's own noise, from synthetic ones added to it."""

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits

from models.nets.plan import Batch, Stage, Supervised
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


def impact_stage(network: ImpactClassifier, waveforms: Waveforms, size: int, steps: int) -> Stage:
    def batches(rng: Generator, done: float) -> Batch:
        crops = waveforms.crops(rng, waveforms.draw(rng, waveforms.own, size), RATE)
        targets = np.arange(size) % 2
        for row in np.flatnonzero(targets):
            crops[row] = add_impacts(rng, crops[row])
        return targets.astype(np.float32)[:, None], SHORT(crops)

    return Stage(Supervised(network, binary_cross_entropy_with_logits), batches, steps, rate_factor=4)
