"""The DCASE baseline's section classifier."""

import timm
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from models.nets.papers.segments import Segments, Standardise
from models.nets.papers.spectrogram import Spectrogram
from models.nets.plan import Stage, Supervised, TrainingPlan
from models.nets.waveforms import Waveforms
from models.recipes.papers.autoencoder import BASELINE_MEL
from models.recipes.papers.mobilenet import Mobilenet


class Classifier(nn.Module):
    def __init__(self, standardise: Standardise, classes: int) -> None:
        super().__init__()
        self.standardise = standardise
        self.body = timm.create_model("mobilenetv2_050", in_chans=1, num_classes=classes)

    def forward(self, levels: Tensor) -> Tensor:
        return self.body(self.standardise(levels)[:, None])


def plan(recipe: Mobilenet, waveforms: Waveforms) -> TrainingPlan:
    intake, classes = recipe.intake, waveforms.section_names[: waveforms.own_sections]
    assert intake.frames
    segments = Segments(
        waveforms, waveforms.own, intake.frontends[0], intake.frames, int(intake.shift), recipe.batch_size
    )
    network = Classifier(Standardise(segments), len(classes))
    objective = Supervised(network, cross_entropy, Spectrogram(BASELINE_MEL))
    stage = Stage(objective, segments, recipe.steps(segments.per_epoch), "constant", weight_decay=0)
    return TrainingPlan(network, [stage], classes)
