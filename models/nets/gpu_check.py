"""`make check-gpu`: train every recipe at its paper's size, check its export, and time it beside a plain loop."""

import argparse
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from io import BytesIO
from itertools import product
from statistics import fmean

import numpy as np
import torch
from torch.utils.data import DataLoader

from models import nets
from models.errors import Refusal
from models.nets.loading import Draws
from models.nets.loop import reported_steps
from models.nets.plan import tensors
from models.nets.waveforms import Waveforms
from models.progress import Progress
from models.recipes import RECIPES, Choice, NetworkRecipe, TrainingSet
from models.recipes.base import PublishedRecipe
from models.scoring.artifacts import Artifacts
from models.sound.audio import encode
from models.sound.features import RATE, Features
from models.sound.recordings import Recording
from models.sound.simulator import KINDS, Machine

_LOADERS = 4  # the plain loop's worker processes


@dataclass(frozen=True)
class Size:
    seconds: float
    steps: int
    plain_steps: int
    warm_up: int  # steps that neither loop is timed on
    preset: str
    settings: dict[str, int]


FULL = Size(10, 300, 70, 30, "paper", {})
TINY = Size(2, 7, 2, 1, "reduced", {"batch_size": 4})


def choices() -> dict[str, Choice]:
    """Every recipe that trains, and every backbone. Weights change no time, so none are downloaded."""
    found = {name: Choice(name) for name, kind in RECIPES.items() if issubclass(kind, NetworkRecipe)}
    found["outlier-exposure"] = Choice("outlier-exposure", {"weights": "random"})
    return found | {name: Choice("outlier-exposure", {"backbone": name}) for name in ("transformer", "conformer")}


def simulated(seconds: float) -> Iterator[Recording]:
    for kind, section, take in product(KINDS[:2], range(2), range(16)):
        domain, speed = ("source", 1.0) if take < 12 else ("target", 1.1)
        wav = encode(Machine(kind, section, speed).record(take, seconds))
        yield Recording(
            sha256(wav).hexdigest(), kind, f"{kind}/{section}", seconds, RATE, partial(BytesIO, wav), domain
        )


def plain_pace(recipe: NetworkRecipe, training_set: TrainingSet, device: torch.device, size: Size) -> float:
    """Steps a second of the same network, loss and batches, trained as PyTorch's tutorials do."""
    gpu = device.type == "cuda"
    with Waveforms.of(training_set, Progress()) as waveforms:
        stage = nets.planned(recipe, waveforms).stages[0]
        objective = stage.objective.to(device).train()
        optimiser = torch.optim.AdamW(objective.parameters(), recipe.learning_rate)
        loader = DataLoader(
            Draws(stage.batches, (0,), size.plain_steps),
            batch_size=None,
            sampler=range(size.plain_steps),
            num_workers=min(_LOADERS, os.cpu_count() or 1) * gpu,
            collate_fn=partial(tensors, device=torch.device("cpu")),
            pin_memory=gpu,
        )
        times = []
        for batch in loader:
            optimiser.zero_grad()
            loss = objective(*(x.to(device, non_blocking=True) for x in batch))
            loss.backward()
            optimiser.step()
            loss.item()
            times.append(time.perf_counter())
    return (size.plain_steps - size.warm_up) / (times[-1] - times[size.warm_up - 1])


def check(choice: Choice, clips: list[Recording], artifacts: Artifacts, size: Size) -> list[str]:
    device = nets.device(artifacts.device)
    steps = {"min_steps": size.steps, "max_steps": size.steps}
    preset = {"preset": size.preset} if issubclass(RECIPES[choice.name], PublishedRecipe) else {}
    recipe = replace(choice, settings=choice.settings | steps | preset | size.settings).recipe(device.type)
    assert isinstance(recipe, NetworkRecipe)
    training_set = recipe.training_set(clips[0].machine_type, clips)
    reports: list[tuple[float, float]] = []

    def listen(done: float, stage: str, loss: float | None) -> None:
        if loss is not None:
            reports.append((time.perf_counter(), loss))

    entry = nets.trained(recipe, training_set, device, artifacts, {}, Progress(listen))
    reported = reported_steps(size.steps)  # of the first stage
    times, losses = zip(*reports[: len(reported)], strict=True)
    first = int(np.searchsorted(reported, size.warm_up))
    ours = (reported[-1] - reported[first]) / (times[-1] - times[first])
    if size is FULL and fmean(losses[-5:]) >= fmean(losses[:5]):
        raise Refusal(f"The loss did not fall: it went from {losses[0]:.3g} to {losses[-1]:.3g}.")
    plain = plain_pace(recipe, training_set, device, size)

    extractor, seconds = artifacts.extractor(entry), []
    for clip in clips[:5]:
        window, start = Features(clip.audio()).windows(size.seconds)[0], time.perf_counter()
        extractor(window)
        seconds.append(time.perf_counter() - start)
    return [
        f"{recipe.batch_size * ours:,.0f}",
        f"{recipe.batch_size * plain:,.0f}",
        f"{ours / plain:.1f}x",
        f"{losses[0]:.3g} to {losses[-1]:.3g}",
        f"{entry.export_error:.0e}",
        f"{1_000 * np.median(seconds):.1f} ms, {artifacts.providers()[0].removesuffix('ExecutionProvider')}",
    ]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("make check-gpu", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="RECIPE", help=f"Some of {', '.join(choices())}; by default all.")
    parser.add_argument("--tiny", action="store_true", help="A few steps of the reduced presets, on the CPU.")
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(choices()):
        parser.error(f"there is no recipe {min(unknown)!r}")
    try:
        device = nets.device("cpu" if options.tiny else "cuda")
    except Refusal as refusal:
        parser.exit(1, f"{refusal}\nWithout a GPU, run `make check-gpu ARGS=--tiny`.\n")
    size, start, failures = TINY if options.tiny else FULL, time.perf_counter(), 0
    clips = list(simulated(size.seconds))
    print(f"{'The CPU' if options.tiny else torch.cuda.get_device_name(device)}, PyTorch {torch.__version__}\n")
    print("| Recipe | Clips a second | Plain loop | Ratio | Loss | Export's error | Serving a clip |")
    print("|---" * 7 + "|")
    for name in options.names or choices():
        try:
            cells = check(choices()[name], clips, Artifacts({}, "cpu" if options.tiny else "auto"), size)
        except (Refusal, RuntimeError) as error:
            cells, failures = [f"FAILED: {error}"], failures + 1
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    print(f"\n{failures or 'None'} failed, in {time.perf_counter() - start:.0f} s.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
