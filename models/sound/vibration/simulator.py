"""A simulated accelerometer on a rotating machine, for the demo and tests."""

from io import BytesIO

import numpy as np
from numpy.random import default_rng

from models.sound.simulator import Fault, Machine
from models.sound.units import GRAVITY

_AXES = ("horizontal", "vertical", "axial")
_HEALTHY = np.array([[0.8, 0.3, 0.1], [0.6, 0.2, 0.1], [0.2, 0.2, 0.1]])  # mm/s RMS: each axis at 1, 2 and 3 a turn
_IMBALANCE = np.array([7.0, 5.0, 0.7])  # mm/s RMS at once a turn, at its worst
_STRUCTURE_BORNE = 2.5  # g for each unit of the machine's sound


def record(
    machine: Machine, take: int, seconds: float = 2.0, rate: int = 12_800, fault: Fault | None = None
) -> np.ndarray:
    """(frames, 3) in g, with gravity on the vertical axis."""
    rng, time = default_rng([machine.seed, take]), np.arange(round(seconds * rate)) / rate
    velocities, is_imbalance = _HEALTHY * rng.normal(1, 0.05, _HEALTHY.shape), fault and fault.kind == "imbalance"
    velocities[:, 0] += _IMBALANCE * (fault.severity if fault and is_imbalance else 0)
    radians = 2 * np.pi * machine.rpm / 60 * rng.normal(1, 0.002) * np.arange(1, 4)
    phases = radians[:, None] * time + rng.uniform(0, 2 * np.pi, (3, 3, 1))
    lines = np.einsum("ao,aof->fa", np.sqrt(2) * velocities * radians / GRAVITY, np.sin(phases))
    sounds = [machine.record(3 * take + axis, seconds, rate, None if is_imbalance else fault) for axis in range(3)]
    # The sound's slope: its own rumble, as an acceleration, would swamp the velocity.
    slopes = np.diff(sounds, prepend=np.array(sounds)[:, :1]).T
    return np.asarray(lines + _STRUCTURE_BORNE * slopes + [0, 1, 0])


def as_csv(samples: np.ndarray, rate: int = 12_800) -> bytes:
    """As a logger saves it."""
    heading = ",".join(["time (s)", *(f"{axis} (g)" for axis in _AXES[: samples.shape[1]])])
    rows = np.column_stack([np.arange(len(samples)) / rate, samples])
    np.savetxt(file := BytesIO(), rows, "%.6f", ",", header=heading, comments="")
    return file.getvalue()
