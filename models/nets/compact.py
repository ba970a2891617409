"""The default recipe's network. It tells sections apart, and each from synthetic faults of itself."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from models.nets.impact_classifier import ImpactClassifier, impact_stage
from models.nets.losses import SubClusters
from models.nets.plan import Batch, Stage, TrainingPlan
from models.nets.synthetic import FAULTS
from models.nets.waveforms import Waveforms
from models.recipes.fusion import DIMS, Fusion
from models.sound.features import RATE

_CHANNELS = 96
_CLASS_DIMS = 64
_CROP = 2 * RATE
_OWN_SHARE = 0.8  # of a batch; the rest is of other machine types
_HEALTHY_SHARE = 0.35
_IMPACT_STEPS = 400


class Tower(nn.Module):
    """One spectrogram, pooled over time: each bin's level and variation, and what convolutions find in its changes.

    The bins are the channels, so that a filter can weigh one band against another and cancel the background.
    """

    def __init__(self, bins: int, depth: int) -> None:
        super().__init__()
        self.standardise = nn.BatchNorm1d(bins, affine=False)
        self.layers = nn.Sequential()
        for before, after in pairwise([bins, *[_CHANNELS] * depth]):
            self.layers.extend([nn.Conv1d(before, after, 3, 2, 1, bias=False), nn.BatchNorm1d(after), nn.ReLU()])
        self.dims = 2 * bins + 2 * _CHANNELS * bool(depth)

    def forward(self, spectrogram: Tensor) -> Tensor:
        spectrogram = spectrogram - spectrogram.mean(dim=(1, 2), keepdim=True)  # gain is no fault
        levels = self.standardise(spectrogram.transpose(1, 2))  # (segments, bins, frames)
        means = levels.mean(dim=2, keepdim=True)
        changes = levels - means
        pooled = [means[..., 0], changes.abs().mean(dim=2)]
        if len(self.layers):
            maps = self.layers(changes)
            pooled += [maps.mean(dim=2), maps.amax(dim=2)]
        return torch.cat(pooled, dim=1)


class Compact(nn.Module):
    def __init__(self, bins: list[int]) -> None:
        super().__init__()
        towers = [Tower(count, depth) for count, depth in zip(bins, (2, 0), strict=False)]
        self.towers = nn.ModuleList(towers)
        dims = sum(tower.dims for tower in towers)
        self.embed = nn.Sequential(nn.BatchNorm1d(dims), nn.Linear(dims, DIMS), nn.BatchNorm1d(DIMS))

    def forward(self, *spectrograms: Tensor) -> Tensor:
        return self.embed(torch.cat([tower(x) for tower, x in zip(self.towers, spectrograms, strict=True)], dim=1))


class Joined(nn.Module):
    """What is exported. The last spectrogram is of short frames, and the odds of impacts follow the embedding."""

    def __init__(self, compact: Compact, impact_classifier: ImpactClassifier) -> None:
        super().__init__()
        self.compact, self.impact_classifier = compact, impact_classifier

    def forward(self, *spectrograms: Tensor) -> Tensor:
        return torch.cat([self.compact(*spectrograms[:-1]), self.impact_classifier(spectrograms[-1])], dim=1)


class Objective(nn.Module):
    """The classes are told apart one layer past the embedding, which so keeps what no class needs."""

    def __init__(self, network: Compact, classes: int, centres: int) -> None:
        super().__init__()
        self.network = network
        self.project = nn.Sequential(nn.ReLU(), nn.Linear(DIMS, _CLASS_DIMS, bias=False))
        self.loss = SubClusters(_CLASS_DIMS, classes, centres)

    def forward(self, targets: Tensor, *spectrograms: Tensor) -> Tensor:
        return self.loss(self.project(self.network(*spectrograms)), targets)


@dataclass(frozen=True)
class Batches:
    recipe: Fusion
    waveforms: Waveforms

    @property
    def faults(self) -> int:
        return len(FAULTS) * self.recipe.synthetic_faults

    def __call__(self, rng: Generator, done: float) -> Batch:
        data, size = self.waveforms, self.recipe.batch_size
        own = size if data.own.all() else round(_OWN_SHARE * size)
        clips = data.draw(rng, data.own, own)
        if own < size:
            clips = np.concatenate([clips, data.draw(rng, ~data.own, size - own)])
        crops = data.crops(rng, clips, _CROP)
        targets = data.sections[clips]
        self._mix(rng, crops, targets)
        for row in np.flatnonzero(rng.random(own) > _HEALTHY_SHARE) if self.faults else ():
            fault = rng.integers(self.faults)
            crops[row] = FAULTS[fault](rng, crops[row])
            targets[row] = len(data.section_names) + targets[row] * self.faults + fault
        return targets, *(frontend(crops) for frontend in self.recipe.intake.frontends[:-1])

    def _mix(self, rng: Generator, crops: np.ndarray, sections: np.ndarray) -> None:
        """Mix in another crop of the same section: the machine stays, and the background is new."""
        originals = crops.copy()
        for row in np.flatnonzero(rng.random(len(crops)) < self.recipe.mixup):
            share = rng.uniform(0, 0.5)
            partner = rng.choice(np.flatnonzero(sections == sections[row]))
            crops[row] = (1 - share) ** 0.5 * originals[row] + share**0.5 * (partner != row) * originals[partner]


def plan(recipe: Fusion, waveforms: Waveforms) -> TrainingPlan:
    batches = Batches(recipe, waveforms)
    network = Compact([frontend.bins for frontend in recipe.intake.frontends[:-1]])
    classes = len(waveforms.section_names) + waveforms.own_sections * batches.faults
    objective = Objective(network, classes, recipe.centres)
    steps = recipe.steps(waveforms.seconds(waveforms.own) * RATE / _CROP)
    impact_classifier, impact_steps = ImpactClassifier(), min(_IMPACT_STEPS, recipe.max_steps or _IMPACT_STEPS)
    impacts = impact_stage(impact_classifier, waveforms, recipe.batch_size // 2, impact_steps)
    stages = [Stage(objective, batches, steps), impacts]
    return TrainingPlan(Joined(network, impact_classifier), stages, waveforms.section_names)
