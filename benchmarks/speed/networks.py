"""The papers' networks at the papers' sizes: as Stethos serves them, and in eager PyTorch, on one thread each."""

import time
from collections.abc import Callable
from statistics import median

import torch
import typer
from torch.optim.swa_utils import update_bn

from benchmarks.service import recording
from benchmarks.speed.timing import row
from models import nets
from models.nets.export import exported
from models.nets.waveforms import Waveforms
from models.progress import Progress
from models.recipes import Choice, NetworkRecipe, TrainingSet
from models.sound.audio import encode
from models.sound.features import Features
from models.sound.simulator import Machine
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
        network = nets.planned(recipe, waveforms).network
    inputs = recipe.intake(Features(sample.audio()).windows(10)[0])
    update_bn([torch.from_numpy(inputs[0])], network)  # or untrained layers would fade to nothing
    network.eval()
    session = Session(exported(network, recipe.intake, [sample], "cpu")[0], "cpu", threads=1)

    @torch.inference_mode()
    def eager() -> None:
        network(*map(torch.from_numpy, inputs))

    torch.set_num_threads(1)
    turns = [(_cpu_seconds(lambda: session(inputs)), _cpu_seconds(eager)) for _ in range(12)]
    ours, theirs = map(median, zip(*turns, strict=True))
    row(f"{name}, one clip's CPU time", f"{1_000 * ours:.0f} ms", f"{1_000 * theirs:.0f} ms", theirs / ours)


def _cpu_seconds(action: Callable[[], object]) -> float:
    start = time.thread_time()
    action()
    return time.thread_time() - start


def main(names: list[str]) -> None:
    for name in names:
        compare(name, encode(Machine("rotating").record(0)))


if __name__ == "__main__":
    typer.run(main)
