"""The default recipe's network. It tells sections apart, and each from synthetic faults of itself."""

import math

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, cross_entropy

from models.nets.impact_classifier import ImpactClassifier, impact_stage
from models.nets.plan import Batch, Stage, Supervised, TrainingPlan
from models.nets.synthetic import KINDS, add_faults
from models.nets.waveforms import Waveforms
from models.recipes.fusion import DIMS, Fusion
from models.sound.features import RATE
from models.views.spectral import MEL

_WIDTH = 128
_FRAMES = 4  # whose power is averaged, to 50 ms
_NEPERS = math.log(10) / 10  # in a decibel of power
_CROP = 2 * RATE
_IMPACT_STEPS = 400


class Embedder(nn.Module):
    """Tachioka's Transformer without its attention, which gains nothing here: each frame alone, and then their mean.

    The bins are the channels, so that a layer can weigh one band against another and cancel the background.
    """

    def __init__(self) -> None:
        super().__init__()
        self.standardise = nn.BatchNorm1d(MEL.bins, affine=False)
        self.frames = nn.Sequential(nn.Linear(MEL.bins, _WIDTH), nn.LayerNorm(_WIDTH))
        for _ in range(2):
            self.frames.extend([nn.Linear(_WIDTH, _WIDTH), nn.ReLU()])
        self.frames.append(nn.LayerNorm(_WIDTH))
        self.head = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(_WIDTH, _WIDTH), nn.BatchNorm1d(_WIDTH), nn.PReLU(), nn.Linear(_WIDTH, DIMS)
        )

    def forward(self, spectrogram: Tensor) -> Tensor:
        levels = avg_pool2d((_NEPERS * spectrogram[:, None]).exp(), (_FRAMES, 1))[:, 0].log()
        levels = levels - levels.mean(dim=(1, 2), keepdim=True)  # gain is no fault
        return self.head(self.frames(self.standardise(levels.transpose(1, 2)).transpose(1, 2)).mean(dim=1))


class Network(nn.Module):
    """What is exported: the embedding, and after it the odds of impacts."""

    def __init__(self) -> None:
        super().__init__()
        self.embedder, self.impact_classifier = Embedder(), ImpactClassifier()

    def forward(self, mel: Tensor, short: Tensor) -> Tensor:
        return torch.cat([self.embedder(mel), self.impact_classifier(short)], dim=1)


def plan(recipe: Fusion, waveforms: Waveforms) -> TrainingPlan:
    def batches(rng: Generator, done: float) -> Batch:
        clips = waveforms.draw(rng, waveforms.own, recipe.batch_size)
        healthy, sections = waveforms.crops(rng, clips, _CROP), waveforms.sections[clips]
        classes = add_faults(rng, crops := healthy.copy(), sections)
        # With another crop of the same section mixed in, the machine stays and the background is new.
        for row in np.flatnonzero(rng.random(len(crops)) < recipe.mixup):
            share, partner = rng.uniform(0, 0.5), rng.choice(np.flatnonzero(sections == sections[row]))
            crops[row] = (1 - share) ** 0.5 * crops[row] + share**0.5 * (partner != row) * healthy[partner]
        return classes, MEL(crops)

    network = Network()
    classifier = nn.Sequential(network.embedder, nn.Linear(DIMS, waveforms.own_sections * KINDS))
    steps = recipe.steps(waveforms.seconds(waveforms.own) * RATE / _CROP)
    impact_steps = min(_IMPACT_STEPS, recipe.max_steps or _IMPACT_STEPS)
    stages = [
        Stage(Supervised(classifier, cross_entropy), batches, steps, weight_decay=0),
        impact_stage(network.impact_classifier, waveforms, recipe.batch_size // 2, impact_steps),
    ]
    return TrainingPlan(network, stages, waveforms.section_names[: waveforms.own_sections])
