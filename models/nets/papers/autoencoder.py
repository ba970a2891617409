"""The DCASE baseline's dense autoencoder."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from models.nets.papers.segments import Segments
from models.nets.papers.spectrogram import Spectrogram
from models.nets.plan import Stage, Supervised, TrainingPlan
from models.nets.waveforms import Waveforms
from models.recipes.papers.autoencoder import BASELINE_MEL, Autoencoder

FRAMES = 5

_WIDTHS = [FRAMES * BASELINE_MEL.bins, 128, 128, 128, 128, 8, 128, 128, 128, 128]


class Reconstruction(nn.Module):
    """(segments, frames, bins) -> (segments, 1): the mean squared error over every run of five frames."""

    def __init__(self, mean_level: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for before, after in pairwise(_WIDTHS):
            self.layers.extend([nn.Linear(before, after), nn.BatchNorm1d(after), nn.ReLU()])
        self.layers.append(nn.Linear(_WIDTHS[-1], _WIDTHS[0]))
        self.mean_level = mean_level  # taken off first, so that no steps are spent on learning it

    def forward(self, levels: Tensor) -> Tensor:
        frames = [levels[:, first : first - FRAMES + 1 or None] for first in range(FRAMES)]
        runs = torch.cat(frames, dim=2) - self.mean_level
        torch._check(runs.shape[1] > 0)  # PyTorch 2.11 cannot tell that when it exports
        errors = self.layers(runs.flatten(0, 1)).view_as(runs) - runs
        return errors.square().mean(dim=(1, 2))[:, None]


class Several(nn.Module):
    def __init__(self, parts: list[Reconstruction]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(parts)

    def forward(self, levels: Tensor) -> Tensor:
        return torch.cat([part(levels) for part in self.parts], dim=1)


def plan(recipe: Autoencoder, waveforms: Waveforms) -> TrainingPlan:
    classes = waveforms.section_names[: waveforms.own_sections] if recipe.per_section else []
    parts, stages = [], []
    for among in [waveforms.sections == index for index in range(len(classes))] or [waveforms.own]:
        segments = Segments(waveforms, among, BASELINE_MEL, FRAMES, 1, recipe.batch_size)
        parts.append(Reconstruction(float(segments.sample().mean())))
        objective = Supervised(parts[-1], lambda errors, sections: errors.mean(), Spectrogram(BASELINE_MEL))
        stages.append(Stage(objective, segments, recipe.steps(segments.per_epoch), "constant", weight_decay=0))
    return TrainingPlan(Several(parts), stages, classes)
