"""A simulated machine over weeks, with what makes real days differ from each other."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from models.sound.features import RATE
from models.sound.simulator import KINDS, Fault, Machine

HOUR, DAY, WEEK = 60, 1_440, 10_080  # minutes; minute 0 begins a Monday

GAIN_DRIFT, SPEED_DRIFT = 1.5, 0.01  # dB, and a share, either way
HALL = {"day": -4.0, "night": -10.0, "weekend": -13.0}  # dB, beside the machine
BLOW_OFFS = 1 / 14  # of the clips
NOISES_A_DAY = 6  # of three minutes, 6 dB over the machine, and never the same
NEIGHBOUR_RUNS_A_WEEK = 5  # of two to six hours, 6 dB under the machine
STOCK = 250  # takes of the hall, of the neighbour, and of the machine at each of five speeds


@dataclass(frozen=True)
class Site:
    """Every fourth one's machine stands at weekends."""

    number: int
    seconds: float
    weeks: int = 8

    @property
    def machine(self) -> Machine:
        return Machine(KINDS[self.number % len(KINDS)], 100 + self.number)

    def runs(self, minute: int) -> bool:
        return self.number % 4 != 3 or minute % WEEK < 5 * DAY

    def samples(self, minute: int, fault: Fault | None = None) -> np.ndarray:
        gain, speed = self._drift[:, minute]
        shift = "weekend" if minute % WEEK >= 5 * DAY else "day" if 6 * HOUR <= minute % DAY < 22 * HOUR else "night"
        rng = np.random.default_rng([self.number, minute])
        machine = replace(self.machine, speed=1 + SPEED_DRIFT * round(2 * speed) / 2)
        samples = self._take(Machine("rotating", 900 + self.number, noise_db=0), minute, rng, stopped=True)
        samples = samples * np.float32(10 ** (HALL[shift] / 20))
        if self.runs(minute):
            samples += self._take(replace(machine, noise_db=-60), minute, rng, fault)
        if rng.random() < BLOW_OFFS and self.runs(minute):
            samples += _blow_off(rng, len(samples))
        if self._neighbour[minute]:
            samples += 0.5 * self._take(Machine("rotating", 500 + self.number, noise_db=-60), minute, rng)
        if self._noisy[minute]:
            samples += 2 * Machine(KINDS[minute // HOUR % len(KINDS)], minute // HOUR).record(minute, self.seconds)
        return samples * np.float32(10 ** (GAIN_DRIFT * gain / 20))

    def _take(
        self, machine: Machine, minute: int, rng: np.random.Generator, fault: Fault | None = None, stopped: bool = False
    ) -> np.ndarray:
        """Simulating costs more than scoring, so later weeks mix a stock of takes, of which none was learned from."""
        if minute < WEEK or fault:
            return machine.record(minute, self.seconds, fault=fault, stopped=stopped)
        return _stock(machine, self.weeks * WEEK + int(rng.integers(STOCK)), self.seconds, stopped)

    @cached_property
    def _drift(self) -> np.ndarray:
        """(2, minutes), from -1 to 1. A swing takes 5 to 15 days, so a week's learning may not hear all of it."""
        rng = np.random.default_rng([self.number, 0, 1])
        periods, phases = rng.uniform(5 * DAY, 15 * DAY, (2, 1)), rng.uniform(size=(2, 1))
        return np.sin(2 * np.pi * (np.arange(self.weeks * WEEK) / periods + phases))

    @cached_property
    def _neighbour(self) -> np.ndarray:
        return self._spells(2, NEIGHBOUR_RUNS_A_WEEK / WEEK, 2 * HOUR, 6 * HOUR)

    @cached_property
    def _noisy(self) -> np.ndarray:
        return self._spells(3, NOISES_A_DAY / DAY, 3, 3)

    def _spells(self, seed: int, rate: float, shortest: int, longest: int) -> np.ndarray:
        rng, during = np.random.default_rng([self.number, 0, seed]), np.zeros(self.weeks * WEEK, bool)
        for start in np.flatnonzero(rng.random(len(during)) < rate):
            during[start : start + rng.integers(shortest, longest + 1)] = True
        return during


@lru_cache(maxsize=7 * STOCK)
def _stock(machine: Machine, take: int, seconds: float, stopped: bool) -> np.ndarray:
    return machine.record(take, seconds, stopped=stopped)


def _blow_off(rng: np.random.Generator, length: int) -> np.ndarray:
    """A burst of air, as loud at first as three machines, that dies away in half a second."""
    time = (np.arange(length) - rng.integers(length - RATE // 2)) / RATE
    envelope = np.exp(-np.abs(time) / 0.15) * (time >= 0)
    return (0.025 * envelope * np.diff(rng.standard_normal(length + 1))).astype(np.float32)
