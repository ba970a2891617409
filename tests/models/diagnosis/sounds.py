"""A simulated pump, and faults with known frequencies to add to it."""

from functools import cache

import numpy as np

from models.diagnosis.bearing import Bearing
from models.diagnosis.comparison import Comparison, Excerpt
from models.diagnosis.diagnose import findings
from models.diagnosis.spectra import Resolution, Spectra
from models.sound.simulator import BEARING, Machine

RATE, SECONDS = 16_000, 2.0
PUMP = Machine("rotating", 2)
SHAFT = PUMP.rpm / 60
TIME = np.arange(int(RATE * SECONDS)) / RATE
LEVEL = 0.02


def excerpt(samples, rpm=PUMP.rpm, rate=RATE):
    return Excerpt(Spectra(samples, rate, Resolution.common(RATE, SECONDS)), rpm)


@cache
def healthy(machine=PUMP, rpm=PUMP.rpm):
    return [excerpt(machine.record(number, SECONDS), rpm) for number in range(10)]


def pump(number=50, fault=None, machine=PUMP):
    return machine.record(number, SECONDS, fault=fault)


def strikes(order, swell=None, ring=4_000, shaft=SHAFT):
    """Impacts `order` times a turn, whose strength follows the load zone `swell` times a turn."""
    pulses = np.diff(np.floor(order * shaft * TIME), prepend=0)
    if swell:
        pulses *= np.maximum(0.15, np.cos(2 * np.pi * swell * shaft * TIME))
    sound = np.convolve(pulses, np.exp(-TIME[:200] / 0.001) * np.sin(2 * np.pi * ring * TIME[:200]))[: len(TIME)]
    return 0.6 * LEVEL * sound / sound.std()


def tone(hertz, level=1.0):
    return level * LEVEL * np.sin(2 * np.pi * hertz * TIME)


def found(*sounds, rpm=PUMP.rpm, bearing=BEARING, normal=None, more=()):
    normal = healthy(rpm=rpm) if normal is None else normal
    return findings([Comparison.among(excerpt(sound, rpm), normal) for sound in sounds], Bearing.listed(bearing, *more))


def kinds(*sounds, **options):
    return [finding.kind for finding in found(*sounds, **options)]


def shaking(lines, rpm, rate, seconds, seed=0, unit="g"):
    """Vibration with so many mm/s RMS at each order, over a little noise."""
    time, rng = np.arange(round(rate * seconds)) / rate, np.random.default_rng(seed)
    samples = rng.normal(0, 0.001 if unit == "g" else 0.05, len(time))
    for order, velocity in lines.items():
        angular = 2 * np.pi * order * rpm / 60
        samples += 2**0.5 * velocity * (angular / 9_806.65 if unit == "g" else 1) * np.sin(angular * time + order)
    return samples
