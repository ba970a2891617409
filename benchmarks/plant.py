"""Write a simulated data set of DCASE 2022's shape: 3 types, 3 sections each, 990 source and 10 target clips."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.progress import track

from gateway.files.layouts import scan
from models.sound.audio import encode
from models.sound.features import RATE, Features
from models.sound.sensor import MICROPHONE
from models.sound.simulator import FAULTS, KINDS, Fault, Machine

SEVERITY = (0.15, 0.45)
# What sets each section's target domain apart: speed, noise, or both.
SHIFTS = [(1.12, 0.0), (1.0, 4.0), (0.9, 2.0)]


def backgrounds(folder: Path) -> list[np.ndarray]:
    sounds = []
    for entry in scan(folder):
        with entry.path.open("rb") as file:
            samples = Features(MICROPHONE.audio(file)).samples(RATE)
        sounds.append(np.resize(samples / samples.std(), 10 * RATE))
    return sounds


def hall(halls: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """A mix of two recordings, so that no two clips have the same noise."""
    first, second = (np.roll(halls[i], rng.integers(10 * RATE)) for i in rng.choice(len(halls), 2))
    return first + rng.uniform() * second


def main(
    out: Path,
    noise: Annotated[Path, typer.Option(help="A folder of real factory recordings to mix in.")],
    source_clips: int = 990,
    test_clips: Annotated[int, typer.Option(help="For each domain and label.")] = 50,
    seed: int = 0,
) -> None:
    halls, rng = backgrounds(noise), np.random.default_rng(seed)
    plan = [("train", "source", "normal")] * source_clips + [("train", "target", "normal")] * 10
    plan += [("test", domain, label) for domain in ("source", "target") for label in ("normal", "anomaly")] * test_clips
    for kind, section in track([(kind, section) for kind in KINDS for section in range(3)], "Simulating"):
        source = Machine(kind, 3 * seed + section, noise_db=-3)
        speed, louder = SHIFTS[section]
        machines = {"source": source, "target": replace(source, speed=speed, noise_db=source.noise_db + louder)}
        for take, (split, domain, label) in enumerate(plan):
            background = hall(halls, rng)
            fault = Fault(FAULTS[rng.integers(4)], rng.uniform(*SEVERITY)) if label == "anomaly" else None
            samples = machines[domain].record(take, fault=fault, background=background)
            path = out / kind / split / f"section_{section:02d}_{domain}_{split}_{label}_{take:04d}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode(samples))


if __name__ == "__main__":
    typer.run(main)
