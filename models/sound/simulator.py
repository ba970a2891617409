"""Simulated machines and faults, for the demo, tests and benchmarks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import scipy
from numpy.random import Generator, default_rng

Kind = Literal["rotating", "reciprocating", "impulsive"]
FaultKind = Literal["bearing", "imbalance", "leak", "sticking"]
KINDS: tuple[Kind, ...] = get_args(Kind)
FAULTS: tuple[FaultKind, ...] = get_args(FaultKind)

BEARING = {"outer": 3.57, "inner": 5.43, "ball": 4.63}  # defect frequencies, in multiples of the shaft's

_LEVEL = 0.02  # RMS of a healthy machine; leaves room for impacts and loud faults
_CYCLES_PER_SECOND = {"rotating": (22.0, 48.0), "reciprocating": (4.0, 11.0), "impulsive": (1.2, 2.2)}


@dataclass(frozen=True)
class Fault:
    """Severity runs from 0 (absent) to 1 (plain to any listener)."""

    kind: FaultKind
    severity: float = 1.0
    band: tuple[float, float] = (3_000, 7_000)  # where a leak hisses, in Hz


@dataclass(frozen=True)
class Machine:
    """One simulated machine. The seed fixes its build; `speed` and `noise_db` shift its domain."""

    kind: Kind
    seed: int = 0
    speed: float = 1.0
    noise_db: float = -6.0  # background noise, relative to the machine

    @property
    def rpm(self) -> float:
        """Nominal: each take's differs by about 1%."""
        return 60 * self._pace(default_rng([KINDS.index(self.kind), self.seed]))

    def _pace(self, build: Generator) -> float:
        return build.uniform(*_CYCLES_PER_SECOND[self.kind]) * self.speed

    def record(
        self,
        take: int,
        seconds: float = 10.0,
        rate: int = 16_000,
        fault: Fault | None = None,
        background: np.ndarray | None = None,
        stopped: bool = False,
    ) -> np.ndarray:
        """One recording, different for every `take`. `background` replaces the hall, which is all of a stop."""
        identity = [KINDS.index(self.kind), self.seed]
        build, rng = default_rng(identity), default_rng([*identity, take + 1])
        time = np.arange(round(seconds * rate)) / rate
        pace = self._pace(build) * rng.normal(1, 0.01)
        cycles = pace * np.cumsum(1 + 0.004 * _drift(rng, time, 1.0)) / rate + rng.uniform()
        run = _Run(build, rng, rate, time, cycles, pace)

        sound = _unit(_HEALTHY[self.kind](run)) * _gain(rng.normal(0, 0.7))
        noise = _hall(run) if background is None else np.resize(background, len(time))
        noise = _unit(noise) * _gain(self.noise_db + rng.normal(0, 1.5))
        if fault:
            sound = _FAULTY[fault.kind](run, sound, fault)
        return np.clip(_LEVEL * (noise if stopped else sound + noise), -1, 1).astype(np.float32)


@dataclass(frozen=True)
class _Run:
    build: Generator  # draws the same values in every take
    rng: Generator
    rate: int
    time: np.ndarray
    cycles: np.ndarray  # turns or strokes completed at each sample
    pace: float

    @cached_property
    def phase(self) -> np.ndarray:
        """How far the present cycle has come, from 0 to 1."""
        return (self.cycles - np.floor(self.cycles)).astype(np.float32)

    def white(self) -> np.ndarray:
        return self.rng.standard_normal(len(self.time))

    def shape(self, signal: np.ndarray, hertz: list[float], decibels: np.ndarray | list[float]) -> np.ndarray:
        """Filter by a gain curve drawn through the given points."""
        bins = scipy.fft.rfftfreq(len(signal), 1 / self.rate)
        return _unit(scipy.fft.irfft(_spectrum(signal) * _gain(np.interp(bins, hertz, decibels)), len(signal)))

    def colour(self, signal: np.ndarray, source: Generator, ripple_db: float) -> np.ndarray:
        """A falling spectrum with random bumps, as a casing or a hall gives."""
        hertz = np.geomspace(40, 48_000, 24)
        return self.shape(signal, list(hertz), source.normal(0, ripple_db, 24) - 10 * np.log10(hertz))

    def impacts(self, cycles: np.ndarray, hertz: np.ndarray, decay: float) -> np.ndarray:
        """One strike per whole cycle, each ringing the same resonances."""
        strikes = np.diff(np.floor(cycles), prepend=np.floor(cycles[0]))
        strikes[strikes > 0] *= _gain(1.5 * self.white()[strikes > 0])
        time = self.time[: int(15 * decay * self.rate)]
        ring = np.exp(-time / decay) * np.sin(2 * np.pi * np.outer(hertz[hertz < self.rate / 2], time)).sum(axis=0)
        return _unit(scipy.fft.irfft(_spectrum(strikes) * _spectrum(ring, len(strikes)), len(strikes)))

    def tones(self, orders: np.ndarray) -> np.ndarray:
        levels = _gain(self.build.normal(0, 4, len(orders)) + self.rng.normal(0, 1, len(orders)))
        return _unit(levels @ np.sin(np.outer((2 * np.pi * orders).astype(np.float32), self.phase)))


def _gain(decibels: np.ndarray | float) -> np.ndarray:
    return np.exp(np.asarray(decibels, np.float32) * np.float32(np.log(10) / 20))


def _spectrum(signal: np.ndarray, length: int | None = None) -> np.ndarray:
    return scipy.fft.rfft(signal.astype(np.float32), length)


def _unit(signal: np.ndarray) -> np.ndarray:
    return signal / (signal.std() + 1e-12)


def _drift(rng: Generator, time: np.ndarray, period: float) -> np.ndarray:
    knots = np.arange(0, time[-1] + 2 * period, period)
    return np.interp(time, knots, rng.standard_normal(len(knots)))


def _hall(run: _Run) -> np.ndarray:
    return run.colour(run.white(), run.rng, 1.5) * _gain(1.5 * _drift(run.rng, run.time, 1.5))


def _rotating(run: _Run) -> np.ndarray:
    blades = run.build.integers(5, 12)
    orders = np.array([1, 2, 3, *(blades * np.arange(1, 7))])
    return 0.7 * run.tones(orders) + run.colour(run.white(), run.build, 4)


def _reciprocating(run: _Run) -> np.ndarray:
    breath = run.colour(run.white(), run.build, 4) * (0.35 + np.sin(np.pi * run.phase) ** 2)
    knock = run.impacts(run.cycles, run.build.uniform(150, 1_500, 4), 0.012)
    return breath + 0.6 * knock + 0.4 * run.tones(np.array([12, 24, 36]))


def _impulsive(run: _Run) -> np.ndarray:
    opening = run.impacts(run.cycles, run.build.uniform(600, 6_500, 8), 0.008)
    closing = run.impacts(run.cycles + 0.6, run.build.uniform(300, 4_000, 8), 0.012)
    return opening + 0.8 * closing + 0.4 * run.colour(run.white(), run.build, 4)


def _bearing(run: _Run, sound: np.ndarray, fault: Fault) -> np.ndarray:
    passes = run.time * max(run.pace * BEARING["outer"], 35.0)  # rolling elements crossing the defect
    return sound + 0.7 * fault.severity * run.impacts(passes, run.build.uniform(2_000, 5_500, 3), 0.0015)


def _imbalance(run: _Run, sound: np.ndarray, fault: Fault) -> np.ndarray:
    turn = 2 * np.pi * run.cycles
    shake = np.sin(np.ceil(70 / run.pace) * turn)  # the first order that a microphone hears well
    return sound * (1 + 0.9 * fault.severity * np.sin(turn)) + 1.5 * fault.severity * shake


def _leak(run: _Run, sound: np.ndarray, fault: Fault) -> np.ndarray:
    low, high = fault.band
    hiss = run.shape(run.white(), [0.9 * low, low, high, 1.1 * high], [-120, 0, 0, -120])
    return sound + 0.7 * fault.severity * hiss


def _sticking(run: _Run, sound: np.ndarray, fault: Fault) -> np.ndarray:
    stuck = np.clip(4 * (_drift(run.rng, run.time, 0.2) - 0.5), 0, 1)
    pitch = run.build.uniform(900, 2_500)
    scrape = run.shape(run.white(), [0.7 * pitch, pitch, 1.4 * pitch], [-40, 0, -40])
    return sound * (1 - 0.8 * fault.severity * stuck) + 1.5 * fault.severity * stuck * scrape


_HEALTHY = {"rotating": _rotating, "reciprocating": _reciprocating, "impulsive": _impulsive}
_FAULTY = {"bearing": _bearing, "imbalance": _imbalance, "leak": _leak, "sticking": _sticking}
