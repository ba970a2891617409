"""The default recipe's network. It tells sections apart, and each from synthetic faults of itself."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from models.features import RATE
from models.nets.course import Batch, Course, Stage
from models.nets.losses import SubClusters
from models.nets.synthetic import FAULTS
from models.nets.waveforms import Waveforms
from models.recipes.fusion import Fusion

DIMS = 64

_CROP = 2 * RATE
_OWN_SHARE = 0.8  # of a batch; the rest is of other machine types
_HEALTHY_SHARE = 0.35


class Tower(nn.Module):
    """Convolutions over one spectrogram, pooled over time. The frequency axis is kept: where a sound lies matters."""

    def __init__(self, bins: int, strides: list[tuple[int, int]], channels: list[int]) -> None:
        super().__init__()
        self.standardise = nn.BatchNorm1d(bins, affine=False)
        layers: list[nn.Module] = []
        for (before, after), stride in zip(pairwise([1, *channels]), strides, strict=True):
            layers += [nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(True)]
            bins //= stride[1]
        self.layers = nn.Sequential(*layers).to(memory_format=torch.channels_last)
        self.dims = 2 * channels[-1] * bins

    def forward(self, spectrogram: Tensor) -> Tensor:
        levels = self.standardise(spectrogram.flatten(0, 1)).view_as(spectrogram)
        maps = self.layers(levels[:, None])  # (segments, channels, frames, bins)
        return torch.cat([maps.mean(dim=2), maps.amax(dim=2)], dim=1).flatten(1)


class Compact(nn.Module):
    def __init__(self, bins: list[int]) -> None:
        super().__init__()
        shapes = [
            ([(2, 1), (2, 2), (2, 2), (1, 2)], [16, 24, 32, 48]),
            ([(1, 2), (2, 2), (2, 2), (1, 2)], [8, 16, 24, 24]),
        ]
        towers = [Tower(count, *shape) for count, shape in zip(bins, shapes, strict=False)]
        self.towers = nn.ModuleList(towers)
        dims = sum(tower.dims for tower in towers)
        self.head = nn.Sequential(
            nn.BatchNorm1d(dims), nn.Linear(dims, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, DIMS, bias=False)
        )

    def forward(self, *spectrograms: Tensor) -> Tensor:
        pooled = [tower(x) for tower, x in zip(self.towers, spectrograms, strict=True)]
        return nn.functional.normalize(self.head(torch.cat(pooled, dim=1)))


class Objective(nn.Module):
    def __init__(self, network: Compact, loss: SubClusters) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, targets: Tensor, *spectrograms: Tensor) -> Tensor:
        return self.loss.forward(self.network(*spectrograms), targets)


@dataclass(frozen=True)
class Batches:
    recipe: Fusion
    waveforms: Waveforms

    @property
    def faults(self) -> int:
        return len(FAULTS) * self.recipe.synthetic_faults

    def __call__(self, chance: Generator, done: float) -> Batch:
        data, size = self.waveforms, self.recipe.batch_size
        own = size if data.own.all() else round(_OWN_SHARE * size)
        clips = data.draw(chance, data.own, own)
        if own < size:
            clips = np.concatenate([clips, data.draw(chance, ~data.own, size - own)])
        crops = data.crops(chance, clips, _CROP)
        targets = data.sections[clips]
        self._mix(chance, crops, targets)
        for row in np.flatnonzero(chance.random(own) > _HEALTHY_SHARE) if self.faults else ():
            fault = chance.integers(self.faults)
            crops[row] = FAULTS[fault](chance, crops[row])
            targets[row] = len(data.section_names) + targets[row] * self.faults + fault
        return targets, *(np.stack([frontend(crop) for crop in crops]) for frontend in self.recipe.intake.frontends)

    def _mix(self, chance: Generator, crops: np.ndarray, sections: np.ndarray) -> None:
        """Mix in another crop of the same section: the machine stays, and the background is new."""
        originals = crops.copy()
        for row in np.flatnonzero(chance.random(len(crops)) < self.recipe.mixup):
            share = chance.uniform(0, 0.5)
            partner = chance.choice(np.flatnonzero(sections == sections[row]))
            crops[row] = (1 - share) ** 0.5 * originals[row] + share**0.5 * (partner != row) * originals[partner]


def course(recipe: Fusion, waveforms: Waveforms) -> Course:
    batches = Batches(recipe, waveforms)
    network = Compact([frontend.bins for frontend in recipe.intake.frontends])
    classes = len(waveforms.section_names) + waveforms.own_sections * batches.faults
    objective = Objective(network, SubClusters(DIMS, classes, recipe.centres))
    steps = recipe.steps(waveforms.seconds(waveforms.own) * RATE / _CROP)
    return Course(network, [Stage(objective, batches, steps)], waveforms.section_names)
