"""Gou et al.'s extractor: a ConvNeXt trained on the source domain, and a last layer for the other domains."""

from functools import partial

import torch
from timm.models.convnext import ConvNeXt
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize

from models.nets.papers.losses import margin_loss
from models.nets.papers.segments import Segments, Standardise
from models.nets.papers.spectrogram import Spectrogram
from models.nets.plan import Stage, TrainingPlan
from models.nets.waveforms import Waveforms
from models.recipes.papers.convnext import FRAMES, SPECTROGRAM, Convnext
from models.types import SOURCE

_STRIDE = 32  # of the whole trunk


class Trunk(nn.Module):
    def __init__(self, recipe: Convnext, standardise: Standardise) -> None:
        super().__init__()
        self.standardise, self.keep_frequency = standardise, recipe.keep_frequency
        widths = tuple(recipe.width << stage for stage in range(4))
        self.body = ConvNeXt(in_chans=1, num_classes=0, depths=recipe.depths, dims=widths)
        self.dims = self.body.num_features * (SPECTROGRAM.bins // _STRIDE if recipe.keep_frequency else 1)
        # A layer norm follows the stem. With no bias before it, it would divide each patch's level away.
        stem = self.body.stem[0]
        assert isinstance(stem, nn.Conv2d)
        assert stem.bias is not None
        with torch.no_grad():
            stem.bias.normal_(std=0.2)
            stem.weight.add_(0.03 * torch.randn(recipe.width, 1, 1, 1))

    def forward(self, levels: Tensor) -> Tensor:
        maps = self.body.forward_features(self.standardise(levels).transpose(1, 2)[:, None])  # (segments, dims, 32, 1)
        return layer_norm(maps.flatten(1), (self.dims,)) if self.keep_frequency else self.body.forward_head(maps)


class TwoHeads(nn.Module):
    """The source domain's embedding, and after it the other domains'."""

    def __init__(self, trunk: Trunk, dims: int) -> None:
        super().__init__()
        self.trunk = trunk
        self.source = nn.Linear(trunk.dims, dims)
        # The new layer is the source's plus this change, so its fine-tuning starts where the source's ended.
        self.change = nn.Linear(trunk.dims, dims)
        for parameter in self.change.parameters():
            nn.init.zeros_(parameter)

    def forward(self, levels: Tensor) -> Tensor:
        features = self.trunk(levels)
        source = self.source(features)
        return torch.cat([normalize(source), normalize(source + self.change(features))], dim=1)


class Objective(nn.Module):
    def __init__(self, recipe: Convnext, network: TwoHeads, centres: nn.Linear, head: int) -> None:
        super().__init__()
        self.recipe, self.network, self.centres, self.head = recipe, network, centres, head
        self.spectrogram = Spectrogram(SPECTROGRAM)

    def forward(self, sections: Tensor, samples: Tensor) -> Tensor:
        embeddings = self.network(self.spectrogram(samples)).chunk(2, dim=1)[self.head]
        cosines = embeddings @ normalize(self.centres.weight).T
        return margin_loss(cosines, sections, self.recipe.loss, self.recipe.margin, self.recipe.scale)


def plan(recipe: Convnext, waveforms: Waveforms) -> TrainingPlan:
    in_source = waveforms.own & (waveforms.domains == SOURCE)
    in_source = in_source if in_source.any() else waveforms.own
    segments = partial(Segments, waveforms, frontend=SPECTROGRAM, frames=FRAMES, size=recipe.batch_size)
    source = segments(in_source, shift=recipe.source_shift)
    target = segments(waveforms.own & ~in_source, shift=recipe.target_shift)
    network = TwoHeads(Trunk(recipe, Standardise(source)), recipe.dims)
    centres = nn.Linear(recipe.dims, waveforms.own_sections, bias=False)
    objective = partial(Objective, recipe, network, centres)
    stages = [Stage(objective(0), source, recipe.steps(source.per_epoch), frozen=(network.change,))]
    if target.among.any():
        frozen = (network.trunk, network.source, centres)
        stages.append(Stage(objective(1), target, recipe.steps(target.per_epoch), frozen=frozen))
    return TrainingPlan(network, stages, waveforms.section_names[: waveforms.own_sections])
