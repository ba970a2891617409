"""Tachioka's extractor. The positive types are the training set's own; all others are negative examples."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from models.nets.papers.backbones import Conformer, EfficientNet, Transformer
from models.nets.papers.losses import binary_section_loss, exposure_loss, section_loss
from models.nets.papers.spectrogram import Spectrogram
from models.nets.plan import Batch, Stage, TrainingPlan
from models.nets.waveforms import Waveforms
from models.recipes.papers.outlier_exposure import OutlierExposure

_DIMS = 128
_LOUDEST = 1_000.0  # 30 dB over a pure tone at the usual level, and far enough below the largest float16


class Embedder(nn.Module):
    def __init__(self, recipe: OutlierExposure, spread: float) -> None:
        super().__init__()
        # Magnitudes are linear, so one gain standardises the waveform and divides the STFT by its window's norm.
        self.gain = 1 / (spread * float(torch.hann_window(recipe.intake.frontends[0].fft).norm()))
        sequence = {"transformer": Transformer, "conformer": Conformer}.get(recipe.backbone)
        self.backbone = (
            sequence(recipe.intake.frames or 0, recipe.mels)
            if sequence
            else EfficientNet(recipe.backbone, recipe.weights)
        )
        self.head = nn.Sequential(
            nn.Dropout(0.3),
            nn.Linear(self.backbone.dims, _DIMS),
            nn.BatchNorm1d(_DIMS),
            nn.PReLU(),
            nn.Linear(_DIMS, _DIMS),
        )

    def forward(self, magnitudes: Tensor) -> Tensor:
        return self.head(self.backbone((self.gain * magnitudes).clamp(max=_LOUDEST)))


class Objective(nn.Module):
    membership: Tensor  # (sections, types)
    order: Tensor  # the positive sections, type by type

    def __init__(self, recipe: OutlierExposure, network: Embedder, waveforms: Waveforms) -> None:
        super().__init__()
        names = list(dict.fromkeys(waveforms.section_types))
        types = torch.tensor([names.index(name) for name in waveforms.section_types])
        positive = types[: waveforms.own_sections]
        self.register_buffer("membership", nn.functional.one_hot(types).float())
        self.register_buffer("order", positive.argsort(stable=True))
        self.recipe, self.network, self.sizes = recipe, network, positive.bincount().tolist()
        self.spectrogram = Spectrogram(recipe.intake.frontends[0])
        self.sections = nn.Linear(_DIMS, len(positive))
        self.machines = nn.Linear(_DIMS, len(names)) if recipe.machine_loss == "softmax" else nn.Linear(1, 1)

    def forward(self, shares: Tensor, samples: Tensor, mixture: Tensor) -> Tensor:
        """`shares` (examples, sections) marks each crop's section, and `mixture` (examples, examples) mixes them up."""
        with torch.autocast(samples.device.type, enabled=False):
            shares, samples = mixture @ shares, mixture @ samples
        embeddings, positive = self.network(self.spectrogram(samples)), shares[:, self.order]
        if self.recipe.machine_loss == "softmax":
            machine = cross_entropy(self.machines(embeddings), shares @ self.membership)
        else:
            norms = embeddings.square().mean(dim=1, keepdim=True)
            machine = binary_cross_entropy_with_logits(self.machines(norms)[:, 0], positive.sum(dim=1))
        loss = section_loss if self.recipe.section_loss == "softmax" else binary_section_loss
        return exposure_loss(machine, self.sections(embeddings), positive, self.sizes, self.recipe.gamma, loss)


@dataclass(frozen=True)
class Batches:
    recipe: OutlierExposure
    waveforms: Waveforms

    @property
    def positives(self) -> int:
        return self.recipe.batch_size // (1 if self.waveforms.own.all() else 2)

    def __call__(self, rng: Generator, done: float) -> Batch:
        data, intake = self.waveforms, self.recipe.intake
        clips = data.draw(rng, data.own, self.positives)
        if negatives := self.recipe.batch_size - self.positives:
            clips = np.concatenate([clips, data.draw(rng, ~data.own, negatives)])
        crops = data.marked(rng, clips, intake.frontends[0].samples(intake.frames or 0))
        shares = np.eye(len(data.section_names), dtype=np.float32)[data.sections[clips]]
        mixture = np.eye(len(clips), dtype=np.float32)
        if self.recipe.mixup and rng.random() > done:  # it fades out over the run
            kept = rng.beta(self.recipe.mixup, self.recipe.mixup, (len(clips), 1)).astype(np.float32)
            mixture = kept * mixture + (1 - kept) * mixture[rng.permutation(len(clips))]
        return shares, crops, mixture


def plan(recipe: OutlierExposure, waveforms: Waveforms) -> TrainingPlan:
    rng = np.random.default_rng(0)
    network = Embedder(recipe, float(waveforms.crops(rng, waveforms.draw(rng, waveforms.own, 256), 16_000).std()))
    batches = Batches(recipe, waveforms)
    steps = recipe.steps(waveforms.own.sum() * recipe.batch_size / batches.positives)  # each positive once an epoch
    stage = Stage(Objective(recipe, network, waveforms), batches, steps, weight_decay=0)
    return TrainingPlan(network, [stage], waveforms.section_names)
