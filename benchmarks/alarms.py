"""Replay simulated machines at one clip a minute, through the code that scores and raises alarms."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from statistics import fmean, median
from typing import Annotated

import numpy as np
import typer

from app.monitoring.evidence import Evidence
from benchmarks.service import recording
from benchmarks.thresholds import fitted
from models.scoring.model import Model
from models.sound.audio import Audio, encode
from models.sound.features import RATE
from models.sound.simulator import FAULTS, KINDS, Fault, Machine

START = datetime(2026, 1, 5, tzinfo=UTC)
DAY = 24 * 60
MIN_SPAN = timedelta(minutes=5)
DISTURBANCES_A_DAY = 6
PATIENCE = 180  # minutes after which a fault counts as missed


@dataclass(frozen=True)
class Site:
    """A machine in a hall that is 6 dB louder by day, where something loud goes on for three minutes now and then."""

    machine: Machine
    seconds: float
    disturbed: frozenset[int]

    @classmethod
    def numbered(cls, number: int, seconds: float, minutes: int) -> "Site":
        starts = np.flatnonzero(np.random.default_rng(number).random(minutes) < DISTURBANCES_A_DAY / DAY)
        disturbed = frozenset((starts[:, None] + np.arange(3)).ravel().tolist())
        return cls(Machine(KINDS[number % len(KINDS)], 100 + number), seconds, disturbed)

    def samples(self, minute: int, fault: Fault | None = None) -> np.ndarray:
        machine = replace(self.machine, noise_db=-4 if 6 * 60 <= minute % DAY < 22 * 60 else -10)
        samples = machine.record(minute, self.seconds, fault=fault)
        if minute in self.disturbed:
            samples += 2 * Machine(KINDS[minute // 60 % len(KINDS)], minute // 60).record(minute, self.seconds)
        return samples

    def learned(self) -> Model:
        """From one clip every ten minutes of the first two days, disturbances and all."""
        minutes = range(0, 2 * DAY, 10)
        return fitted([recording(encode(self.samples(m)), recorded_at=START + timedelta(minutes=m)) for m in minutes])


def replay(site: Site, model: Model, minutes: range, fault: Fault | None = None) -> tuple[list[int], list[bool]]:
    """The minutes at which alarms were raised, and each clip's flag. With a fault it stops at the first alarm."""
    evidence, alarms, flags = Evidence(), [], []
    for minute in minutes:
        verdict = model.judge("section", Audio(site.samples(minute, fault), RATE))
        flags.append(verdict.status == "anomalous")
        if verdict.score is not None and verdict.threshold is not None:
            before, evidence = (
                evidence,
                evidence.after(verdict.score, verdict.threshold, START + timedelta(minutes=minute), MIN_SPAN),
            )
            if evidence.alarming and not before.alarming:
                alarms.append(minute)
                if fault:
                    break
    return alarms, flags


def half_flagged(site: Site, model: Model, fault: Fault, minutes: range) -> Fault:
    """The severity at which half of some other clips are flagged."""
    low, high = 0.0, 1.5
    for _ in range(7):
        fault = replace(fault, severity=(low + high) / 2)
        verdicts = [model.judge("section", Audio(site.samples(minute, fault), RATE)) for minute in minutes]
        share = fmean(verdict.status == "anomalous" for verdict in verdicts)
        low, high = (fault.severity, high) if share < 0.5 else (low, fault.severity)
    return fault


def main(
    sections: int = 20,
    clips: Annotated[int, typer.Option(help="Fresh healthy clips in all.")] = 200_000,
    seconds: float = 2.0,
) -> None:
    false_alarms, shares, halves = 0, [], []
    delays: dict[str, list[int]] = {"half-flagged": [], "blatant": []}
    healthy = range(2 * DAY, 2 * DAY + clips // sections)
    noon = (healthy.stop // DAY + 1) * DAY + 12 * 60
    for number in range(sections):
        site = Site.numbered(number, seconds, noon + 5 * DAY)
        model = site.learned()
        alarms, flags = replay(site, model, healthy)
        false_alarms += len(alarms)
        shares.append(fmean(flags))
        blatant = Fault(FAULTS[number % len(FAULTS)])
        faults = {"half-flagged": half_flagged(site, model, blatant, range(noon, noon + 60)), "blatant": blatant}
        for name, fault in faults.items():
            for onset in range(noon + DAY, noon + 4 * DAY, DAY):
                found, flags = replay(site, model, range(onset, onset + PATIENCE), fault)
                delays[name].append(found[0] - onset + 1 if found else PATIENCE)
                halves += flags * (name == "half-flagged")
        print(
            f"section {number} ({site.machine.kind}): {shares[-1]:.1%} flagged, {len(alarms)} false alarms", flush=True
        )
    print(f"{false_alarms} false alarms in {len(healthy) * sections:,} healthy clips; {fmean(shares):.1%} flagged")
    print(f"{fmean(halves):.0%} of the half-flagged faults' clips were flagged")
    for name, minutes in delays.items():
        print(f"{name} faults: median {median(minutes):g} minutes to the alarm, longest {max(minutes)}")


if __name__ == "__main__":
    typer.run(main)
