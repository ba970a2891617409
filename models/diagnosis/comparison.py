"""A recording beside the normal ones that are most like it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.diagnosis.spectra import SLIP, Spectra
from models.diagnosis.speed import speed_ratio

NEAREST = 4  # normal recordings


@dataclass(frozen=True)
class Take:
    spectra: Spectra
    rpm: float | None = None
    exact: bool = False  # the speed came with the recording, and is not just the section's usual one


@dataclass(frozen=True)
class Normal:
    spectra: Spectra
    ratio: float  # the other recording's speed over this one's
    rpm: float | None


@dataclass(frozen=True)
class Comparison:
    take: Take
    normals: list[Normal]  # the most alike first
    spare: Sequence[Spectra] = ()  # the next most alike, of which only the cheap measurements are taken

    @classmethod
    def among(cls, take: Take, candidates: Sequence[Take]) -> "Comparison":
        alike = most_alike(take, candidates)
        normals = [Normal(normal.spectra, _ratio(take, normal), normal.rpm) for normal in alike[:NEAREST]]
        return cls(take, normals, [normal.spectra for normal in alike[NEAREST : 2 * NEAREST]])

    def blanks(self) -> list["Comparison"]:
        """Each normal recording against the others. What is found in these is the hall's doing, or chance."""
        every = [*(normal.spectra for normal in self.normals), *self.spare]
        rest = [[other for other in every if other is not one] for one in every]
        return [
            Comparison(Take(one), [Normal(other, 1.0, None) for other in others[:NEAREST]], others[NEAREST:])
            for one, others in zip(every, rest, strict=True)
            if others
        ]

    @property
    def spectra(self) -> Spectra:
        return self.take.spectra

    @cached_property
    def speed(self) -> float:
        """Over that of the nearest normal recording."""
        return min((normal.ratio for normal in self.normals), key=lambda ratio: abs(np.log(ratio)))

    @cached_property
    def shaft(self) -> float | None:
        """Turns a second. The section's usual speed gives way to a change that can be heard."""
        if not (rpm := self.take.rpm):
            return None
        heard = float(np.median([normal.ratio * (normal.rpm or rpm) for normal in self.normals]))
        changed = not self.take.exact and abs(self.speed - 1) > SLIP
        return (heard if changed else rpm) / 60

    @cached_property
    def change(self) -> np.ndarray:
        """Each band's level less the normal one, in dB."""
        return self.spectra.bands - np.mean([normal.spectra.bands for normal in self.normals], axis=0)

    def past(self, measure: Callable[[Spectra], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """By how many dB each band is over the highest normal one, and under the lowest."""
        ours, theirs = measure(self.spectra), np.array([measure(normal.spectra) for normal in self.normals])
        return ours - theirs.max(axis=0), theirs.min(axis=0) - ours


def most_alike(take: Take, candidates: Sequence[Take]) -> list[Take]:
    """Those at the nearest speed come first. Then the spectrum's shape counts more than its level."""

    def distance(normal: Take) -> tuple[int, float]:
        gain = np.median(change := take.spectra.bands - normal.spectra.bands)
        return speed_steps(take.rpm, normal.rpm), float(np.abs(change - gain).mean() + abs(gain) / 4)

    return sorted(candidates, key=distance)


def speed_steps(rpm: float | None, other: float | None) -> int:
    """How far apart two speeds are. Those within twice the slip are alike, and so is one that is not known."""
    return int(abs(math.log(rpm / other)) / (2 * SLIP)) if rpm and other else 0


def _ratio(take: Take, normal: Take) -> float:
    if take.rpm and normal.rpm and ((take.exact and normal.exact) or abs(take.rpm / normal.rpm - 1) > SLIP):
        return take.rpm / normal.rpm
    return speed_ratio(take.spectra, normal.spectra)
