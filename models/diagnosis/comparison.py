"""A recording beside the normal ones that are most like it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.diagnosis.spectra import SLIP, Resolution, Spectra
from models.diagnosis.speed import speed_ratio
from models.sound.spectrum import Spectrum

NEAREST = 4  # normal recordings


@dataclass(frozen=True)
class Excerpt:
    spectra: Spectra
    rpm: float | None = None
    measured: bool = False  # whether `rpm` came with the recording, or is the section's default
    axis: str | None = None  # of vibration that has several


@dataclass(frozen=True)
class Reference:
    spectra: Spectra
    ratio: float  # the other recording's speed over this one's
    rpm: float | None


@dataclass(frozen=True)
class Comparison:
    excerpt: Excerpt
    references: list[Reference]  # the most alike first
    spare: Sequence[Spectra] = ()  # the next most alike, of which only the cheap measurements are taken
    learned: bool = True  # whether they are a baseline that judges. Else what they share with it may be a fault too

    @classmethod
    def among(cls, excerpt: Excerpt, candidates: Sequence[Excerpt], learned: bool = True) -> "Comparison":
        alike = by_distance(excerpt, candidates)
        normals = [Reference(normal.spectra, _ratio(excerpt, normal), normal.rpm) for normal in alike[:NEAREST]]
        spare = [normal.spectra for normal in alike[NEAREST : 2 * NEAREST]]
        return cls(excerpt, normals, spare, learned and bool(normals))

    def controls(self) -> list["Comparison"]:
        """Each normal recording against the others. What is found in these is the hall's doing, or chance."""
        every = [*(normal.spectra for normal in self.references), *self.spare]
        rest = [[other for other in every if other is not one] for one in every]
        return [
            Comparison(Excerpt(one), [Reference(other, 1.0, None) for other in others[:NEAREST]], others[NEAREST:])
            for one, others in zip(every, rest, strict=True)
            if others
        ]

    @property
    def spectra(self) -> Spectra:
        return self.excerpt.spectra

    @cached_property
    def speed(self) -> float:
        """Over that of the nearest normal recording."""
        return min((normal.ratio for normal in self.references), key=lambda ratio: abs(np.log(ratio)), default=1.0)

    @cached_property
    def shaft(self) -> float | None:
        """Turns a second. The section's default gives way to a change that the sound shows."""
        if not (rpm := self.excerpt.rpm):
            return None
        if self.excerpt.measured or abs(self.speed - 1) <= SLIP:
            return rpm / 60
        return float(np.median([normal.ratio * (normal.rpm or rpm) for normal in self.references])) / 60

    @cached_property
    def segment(self) -> float:
        """The seconds of envelope that this recording allows in one transform, however short the normal ones are."""
        own = Resolution.common(self.spectra.rate, self.spectra.seconds, self.excerpt.rpm)
        return max(own.segment, self.spectra.resolution.segment)

    @cached_property
    def envelope(self) -> Spectrum:
        """Its envelope spectrum at that resolution, which parts a bearing's lines from the shaft's."""
        finer = self.segment > self.spectra.resolution.segment
        return self.spectra.envelope_of(self.segment) if finer else self.spectra.envelope

    @cached_property
    def change(self) -> np.ndarray:
        """Each band's level less the normal one, in dB."""
        return self.spectra.bands - np.mean([normal.spectra.bands for normal in self.references], axis=0)

    def excess(self, measure: Callable[[Spectra], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """By how many dB each band is over the highest normal one, and under the lowest."""
        ours, theirs = measure(self.spectra), np.array([measure(normal.spectra) for normal in self.references])
        return ours - theirs.max(axis=0), theirs.min(axis=0) - ours


def by_distance(excerpt: Excerpt, candidates: Sequence[Excerpt]) -> list[Excerpt]:
    """Those at the nearest speed come first. Then the spectrum's shape counts more than its level."""

    def distance(normal: Excerpt) -> tuple[int, float]:
        gain = np.median(change := excerpt.spectra.bands - normal.spectra.bands)
        return speed_steps(excerpt.rpm, normal.rpm), float(np.abs(change - gain).mean() + abs(gain) / 4)

    return sorted(candidates, key=distance)


def speed_steps(rpm: float | None, other: float | None) -> int:
    """How far apart two speeds are. Those within twice the slip are alike, and so is one that is not known."""
    return int(abs(math.log(rpm / other)) / (2 * SLIP)) if rpm and other else 0


def _ratio(excerpt: Excerpt, normal: Excerpt) -> float:
    if (
        excerpt.rpm
        and normal.rpm
        and ((excerpt.measured and normal.measured) or abs(excerpt.rpm / normal.rpm - 1) > SLIP)
    ):
        return excerpt.rpm / normal.rpm
    return speed_ratio(excerpt.spectra, normal.spectra)
