"""The spectrum and the envelope spectrum over the normal ones, cut down to what a plot can show."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel, Field

from models.diagnosis.comparison import Comparison
from models.diagnosis.findings import PARTS, Finding
from models.diagnosis.spectra import SLIP
from models.sound.spectrum import FLOOR, Spectrum
from models.sound.transforms import decibels, power

_POINTS = 600
_LOWEST = 10.0  # Hz, of the spectrum
_LEAST_TOP = 200.0  # Hz, of the envelope spectrum
_HARMONICS = 3


class Mark(BaseModel):
    name: str = Field(description="`shaft`, or a part of the bearing")
    harmonic: int
    hertz: float


class Curves(BaseModel):
    hertz: list[float]
    heard: list[float] = Field(description="dB")
    normal: list[float] = Field(description="dB, of the most alike normal clips")


class Plots(BaseModel):
    spectrum: Curves = Field(description="Power in each Hz, against full scale")
    envelope: Curves = Field(description="Over the noise around each line")
    band: tuple[int, int] = Field(description="The band, in Hz, whose envelope is shown")
    marks: list[Mark]

    @classmethod
    def of(
        cls, comparisons: Sequence[Comparison], findings: Sequence[Finding], bearing: Mapping[str, float] | None
    ) -> "Plots":
        """The mean of the recordings that have the last one's speed."""
        last = comparisons[-1]
        shaft, resolution = last.shaft, last.spectra.resolution
        alike = [c for c in comparisons if abs((c.shaft or c.speed) / (shaft or last.speed) - 1) <= SLIP]
        clips, normal = [c.spectra for c in alike], [n.spectra for n in last.references]
        repeating = next((finding for finding in findings if finding.hertz and finding.band), None)
        carriers = last.spectra.carriers
        row = carriers.index(repeating.band) if repeating and repeating.band else -1

        orders = {"shaft": 1.0} | ({part: bearing[key] for key, part in PARTS.items()} if bearing else {})
        marks = [
            Mark(name=name, harmonic=harmonic, hertz=round(harmonic * order * shaft, 1))
            for name, order in orders.items()
            for harmonic in range(1, _HARMONICS + 1)
            if shaft
        ]
        envelope = last.spectra.envelope
        wanted = max(_LEAST_TOP, _HARMONICS * ((repeating and repeating.hertz) or 0), *(mark.hertz for mark in marks))
        rates = _edges(np.linspace(0, min(1.1 * wanted, envelope.hertz[-1]), _POINTS), envelope)
        hertz = _edges(np.geomspace(_LOWEST, resolution.top - 1, _POINTS), last.spectra.spectrum)
        spectrum = [
            np.mean([s.spectrum.maxima(s.spectrum.power[0], hertz) for s in side], axis=0) for side in (clips, normal)
        ]
        envelopes = [
            np.mean([s.envelope.maxima(power(s.envelope.prominence[row]), rates) for s in side], axis=0)
            for side in (clips, normal)
        ]
        return cls(
            spectrum=_curves(hertz, *spectrum), envelope=_curves(rates, *envelopes), band=carriers[row], marks=marks
        )


def _edges(hertz: np.ndarray, lines: Spectrum) -> np.ndarray:
    """No closer than the bins."""
    return lines.step * np.unique(np.round(hertz / lines.step))


def _curves(edges: np.ndarray, heard: np.ndarray, normal: np.ndarray) -> Curves:
    ours, theirs = (decibels(side, FLOOR).astype(float).round(1).tolist() for side in (heard, normal))
    return Curves(hertz=((edges[:-1] + edges[1:]) / 2).round(1).tolist(), heard=ours, normal=theirs)
