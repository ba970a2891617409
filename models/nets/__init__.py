"""Networks and their training. Only this package imports torch."""

import gc
import os
import re
import timeit
from collections.abc import Callable
from importlib import import_module

import torch
from torch import nn

from models.errors import Refusal
from models.nets.export import exported
from models.nets.loop import run
from models.nets.plan import TrainingPlan
from models.nets.waveforms import Waveforms
from models.progress import Progress
from models.recipes import NetworkRecipe, TrainingSet
from models.scoring.artifacts import Artifacts, BlobStore
from models.sound.recordings import Recording
from models.types import Device
from models.views import gpu
from models.views.extractor import ExtractorEntry

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when a network first imports timm


def device(wish: Device) -> torch.device:
    obstacle = None if wish == "cpu" else _obstacle()
    if wish == "cuda" and obstacle:
        raise Refusal(f"PyTorch cannot use the GPU. {obstacle} To do without, set `STETHOS_DEVICE=cpu`.")
    return torch.device("cpu" if wish == "cpu" or obstacle else "cuda")


def _obstacle() -> str | None:
    built_for = [int(number) for number in re.findall(r"\d+", " ".join(torch.cuda.get_arch_list()))]
    obstacle = gpu.obstacle(torch.version.cuda, min(built_for, default=75))
    return obstacle or (None if torch.cuda.is_available() else "CUDA did not start.")


def planned(recipe: NetworkRecipe, waveforms: Waveforms) -> TrainingPlan:
    torch.set_num_threads(recipe.threads)
    torch.manual_seed(recipe.seed)
    plan: TrainingPlan = import_module(f"models.nets.{recipe.network}").plan(recipe, waveforms)
    return plan


def trained(
    recipe: NetworkRecipe,
    training_set: TrainingSet,
    device: torch.device,
    artifacts: Artifacts,
    checkpoints: BlobStore,
    progress: Progress,
    timed: Callable[[float], None] = lambda seconds: None,
) -> ExtractorEntry:
    """Train the recipe's network, export it, and check the export. `timed` is told early what a clip costs a CPU."""
    network, classes = _learned(recipe, training_set, device, checkpoints, progress.share(0, 0.9), timed)
    gc.collect()
    torch.cuda.empty_cache()  # ONNX Runtime needs the room, and cannot take it from PyTorch
    progress(0.9, "exporting to ONNX")
    samples = [recordings[0] for recordings in training_set.own.values()][:3]
    onnx, error = exported(network, recipe.intake, samples, artifacts.device)
    return ExtractorEntry(
        part=artifacts.put(onnx),
        identity=training_set.identity(recipe),
        intake=recipe.intake,
        classes=classes,
        trained_on=sorted({r.digest for recordings in training_set.sections.values() for r in recordings}),
        device=device.type,
        export_error=error,
    )


def _learned(
    recipe: NetworkRecipe,
    training_set: TrainingSet,
    device: torch.device,
    checkpoints: BlobStore,
    progress: Progress,
    timed: Callable[[float], None],
) -> tuple[nn.Module, list[str]]:
    """The network on the CPU, and its classes. Nothing else of the training outlives this."""
    with Waveforms.of(training_set, progress.share(0, 0.05), device) as waveforms:
        plan = planned(recipe, waveforms)
        timed(_seconds(plan.network, recipe, next(iter(training_set.own.values()))[0]))
        run(plan, recipe, training_set.identity(recipe), device, checkpoints, progress.share(0.05, 1))
    return plan.network, plan.classes


@torch.no_grad()
def _seconds(network: nn.Module, recipe: NetworkRecipe, clip: Recording) -> float:
    """To embed a clip on the CPU. ONNX Runtime takes about half of PyTorch's time."""
    inputs = [torch.from_numpy(array) for array in recipe.intake(clip.first_window())]
    return min(timeit.repeat(lambda: network.eval()(*inputs), number=1, repeat=2)) / 2
