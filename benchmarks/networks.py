"""The papers' networks at the papers' sizes: as Stethos serves them, and in eager PyTorch."""

import os
from importlib import import_module

import torch
from torch.optim.swa_utils import update_bn

from benchmarks.service import recording
from benchmarks.timing import in_turns, row
from models.nets.export import exported
from models.nets.waveforms import Waveforms
from models.progress import Progress
from models.recipes import Choice, NetworkRecipe, TrainingSet
from models.sound.features import Sound
from models.views.runtime import Session

# Weights change no time, so none are trained or downloaded.
NETWORKS = {
    "EfficientNetV2-B0": Choice("outlier-exposure", {"weights": "random"}),
    "Transformer": Choice("outlier-exposure", {"backbone": "transformer"}),
    "Conformer": Choice("outlier-exposure", {"backbone": "conformer"}),
    "ConvNeXt": Choice("convnext"),
}


def compare(name: str, clip: bytes) -> None:
    recipe, sample = NETWORKS[name].recipe("cuda"), recording(clip)  # a GPU's default is the paper's size
    assert isinstance(recipe, NetworkRecipe)
    training_set = TrainingSet({"one": [sample], "two": [sample]}, {"other": [recording(clip, machine_type="other")]})
    with Waveforms.of(training_set, Progress()) as waveforms:
        network = import_module(f"models.nets.{recipe.network}").plan(recipe, waveforms).network
    inputs = recipe.intake(Sound(sample.audio()).windows(10)[0])
    update_bn([torch.from_numpy(inputs[0])], network)  # or untrained layers would fade to nothing
    network.eval()
    session = Session(exported(network, recipe.intake, [sample], "cpu")[0], "cpu")

    @torch.inference_mode()
    def eager() -> None:
        network(*map(torch.from_numpy, inputs))

    torch.set_num_threads(os.cpu_count() or 1)
    ours, theirs = in_turns(lambda: session(inputs), eager, rounds=4, times=3)
    row(f"{name}, one clip on all cores", f"{1_000 * ours:.0f} ms", f"{1_000 * theirs:.0f} ms", theirs / ours)
