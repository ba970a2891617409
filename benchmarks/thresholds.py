"""How the threshold holds on simulated machines: with other lengths, near copies, and faulty "normal" clips."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import count, product
from pathlib import Path
from statistics import fmean
from typing import Annotated

import numpy as np
import typer

from benchmarks import real_sets
from benchmarks.plant import SHIFTS, backgrounds, hall
from benchmarks.service import decoded, recording
from models.recipes import Choice
from models.scoring.model import Model
from models.sound.audio import encode
from models.sound.features import RATE
from models.sound.recordings import Recording
from models.sound.simulator import FAULTS, KINDS, Fault, Machine
from models.training.refit import Job, refit

SEVERITIES = {"faint": 0.35, "plain": 0.8}


def fitted(recordings: list[Recording]) -> Model:
    return real_sets.fitted(Choice("spectral"), recordings)


def refitted(model: Model, recordings: list[Recording]) -> Model:
    return Model(refit(Job("type", recordings, model.artifacts), model.manifest), model.artifacts)


def flagged(model: Model, clips: list[bytes]) -> list[bool]:
    return [model.score("section", decoded(clip)).status == "anomalous" for clip in clips]


@dataclass
class Recorder:
    machine: Machine
    halls: list[np.ndarray]
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    takes: "count[int]" = field(default_factory=count)

    def samples(self, seconds: float = 10, fault: Fault | None = None) -> np.ndarray:
        """A long recording is a new take, in new noise, every ten seconds: the hard case for a threshold."""
        takes = [
            self.machine.record(next(self.takes), min(seconds, 10), fault=fault, background=hall(self.halls, self.rng))
            for _ in range(max(1, round(seconds / 10)))
        ]
        return np.concatenate(takes)

    def clips(self, number: int, seconds: float = 10, fault: Fault | None = None) -> list[bytes]:
        return [encode(self.samples(seconds, fault)) for _ in range(number)]

    def near_copies(self, number: int) -> list[bytes]:
        """Clips of 2 s, cut from one take in one noise."""
        noise = hall(self.halls, self.rng)
        samples = self.machine.record(next(self.takes), len(noise) / RATE, background=noise)
        return [encode(cut) for cut in np.array_split(samples, number)]


def main(noise: Annotated[Path, typer.Option(help="A folder of real factory recordings to mix in.")]) -> None:
    shares: dict[str, list[bool]] = defaultdict(list)
    halls = backgrounds(noise)
    for kind in KINDS:
        recorder = Recorder(Machine(kind, 7, noise_db=-3), halls)
        normals = [recording(clip) for clip in recorder.clips(200)]
        clean = fitted(normals)
        for seconds in (2, 10):
            shares[f"{seconds} s, healthy"] += flagged(clean, recorder.clips(150, seconds))
        passed = []
        for healthy in (recorder.samples(600) for _ in range(6)):
            shares["600 s, healthy"] += flagged(clean, [encode(healthy)])
            passed += [] if shares["600 s, healthy"][-1] else [healthy]
        for (name, severity), fault_kind in product(SEVERITIES.items(), FAULTS):
            fault = Fault(fault_kind, severity)
            faulty = recorder.clips(12, 10, fault)
            shares[f"2 s, {name} fault"] += flagged(clean, recorder.clips(12, 2, fault))
            shares[f"10 s, {name} fault"] += flagged(clean, faulty)
            long = [
                encode(np.concatenate([healthy[: -10 * RATE], recorder.samples(10, fault)])) for healthy in passed[:2]
            ]
            shares[f"600 s, {name} fault for 10 s"] += flagged(clean, long)
            spoiled = refitted(clean, normals[:190] + [recording(clip) for clip in recorder.clips(10, 10, fault)])
            shares[f"10 s, {name} fault, also in 5% of the normal clips"] += flagged(spoiled, faulty)
        fresh = recorder.clips(60, 2)
        for originals, marked, _ in product((1, 8), (True, False), range(2)):
            cuts = [
                recording(c, group=str(n) if marked else None)
                for n in range(originals)
                for c in recorder.near_copies(5)
            ]
            name = f"2 s, healthy, normal clips cut from {originals} recordings, {'marked' if marked else 'unmarked'}"
            shares[name] += flagged(fitted(cuts), fresh)
        shares["10 s, healthy, after one recording of 5 minutes in one noise"] += flagged(
            fitted([recording(encode(recorder.machine.record(0, 300)))]),
            [encode(recorder.machine.record(take, 10)) for take in range(1, 31)],
        )
        many = [recording(clip) for clip in recorder.clips(990, 1)]
        model = fitted(many)
        for speed, louder in SHIFTS:
            target = Recorder(
                replace(recorder.machine, speed=speed, noise_db=louder - 3), halls, recorder.rng, recorder.takes
            )
            both = refitted(model, many + [recording(clip, domain="target") for clip in target.clips(10, 1)])
            shares["1 s, healthy, in a domain of 10 clips beside 990"] += flagged(both, target.clips(60, 1))
    for name, flags in shares.items():
        print(f"{name:70} {fmean(flags):6.1%} of {len(flags)} flagged")


if __name__ == "__main__":
    typer.run(main)
