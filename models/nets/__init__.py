"""Networks and their training. Only this package imports torch."""

import os
from importlib import import_module

import torch

from models.errors import Refusal
from models.nets.export import exported
from models.nets.loop import run
from models.nets.plan import TrainingPlan
from models.nets.waveforms import Waveforms
from models.nouns import Device
from models.progress import Progress
from models.recipes import NetworkRecipe, TrainingSet
from models.scoring.parts import Parts, Shelf
from models.views.extractor import ExtractorEntry

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when a network first imports timm


def device(wish: Device) -> torch.device:
    if wish == "cuda" and not torch.cuda.is_available():
        raise Refusal("PyTorch cannot use CUDA here. Install NVIDIA's driver, or set STETHOS_DEVICE=cpu.")
    return torch.device("cuda" if wish != "cpu" and torch.cuda.is_available() else "cpu")


def trained(
    recipe: NetworkRecipe,
    training_set: TrainingSet,
    device: torch.device,
    parts: Parts,
    checkpoints: Shelf,
    progress: Progress,
) -> ExtractorEntry:
    """Train the recipe's network, export it, and check the export."""
    torch.set_num_threads(recipe.threads)
    torch.manual_seed(recipe.seed)
    with Waveforms.of(training_set, progress.share(0, 0.05)) as waveforms:
        plan: TrainingPlan = import_module(f"models.nets.{recipe.network}").plan(recipe, waveforms)
        run(plan, recipe, training_set.identity(recipe), device, checkpoints, progress.share(0.05, 0.9))
    progress(0.9, "exporting to ONNX")
    samples = [recordings[0] for recordings in training_set.own.values()][:3]
    onnx, error = exported(plan.network, recipe.intake, samples, parts.device)
    return ExtractorEntry(
        part=parts.put(onnx),
        identity=training_set.identity(recipe),
        intake=recipe.intake,
        classes=plan.classes,
        trained_on=sorted({r.digest for recordings in training_set.sections.values() for r in recordings}),
        device=device.type,
        export_error=error,
    )
