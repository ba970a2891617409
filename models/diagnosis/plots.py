"""The spectra over the normal ones, and the waveform of vibration, cut down to what a plot can show."""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel, Field

from models.diagnosis.bearing import Bearing
from models.diagnosis.comparison import Comparison
from models.diagnosis.findings import Finding
from models.diagnosis.spectra import FEWEST_SAMPLES, SLIP, Spectra
from models.sound.spectrum import FLOOR, Spectrum
from models.sound.transforms import decibels, power

_POINTS = 600
_LOWEST = 10.0  # Hz, of the spectrum
_LEAST_TOP = 200.0  # Hz, of the envelope spectrum
_HARMONICS = 3
_ORDERS, _TURNS = 12, 10  # that the velocity spectrum and the waveform show

_Scale = Callable[[np.ndarray], list[float]]


class Mark(BaseModel):
    name: str = Field(description="`shaft`, or a part of a bearing")
    harmonic: int
    hertz: float
    bearing: str | None = Field(None, description="Of several, whose part it is")


class Curves(BaseModel):
    hertz: list[float]
    heard: list[float]
    normal: list[float] | None = Field(description="Of the most alike normal clips, if there are any")


class Waveform(BaseModel):
    """The start of a record. Where it has more samples than a plot has points, each stretch keeps its extremes."""

    seconds: list[float]
    values: list[float] = Field(description="In `unit`")


class Plots(BaseModel):
    spectrum: Curves = Field(description="In dB: of sound, the power in each Hz; of vibration, RMS against 1 `unit`")
    envelope: Curves = Field(description="In dB over the noise around each line")
    band: tuple[int, int] = Field(description="The band, in Hz, whose envelope is shown")
    marks: list[Mark]
    unit: str | None = Field(None, description="Of vibration: `g` or `mm/s`")
    velocity: Curves | None = Field(None, description="Of vibration, in mm/s RMS")
    waveform: Waveform | None = None
    axis: str | None = Field(None, description="The one that is shown")
    axes: list[str] = []

    @classmethod
    def of(
        cls,
        comparisons: Sequence[Comparison],
        findings: Sequence[Finding],
        bearings: Sequence[Bearing],
        axis: str | None = None,
    ) -> "Plots":
        """The mean of the recordings that have the last one's speed; of vibration, which is measured, the last alone.

        By default, on the first finding's axis.
        """
        axes = [*dict.fromkeys(c.excerpt.axis for c in comparisons)]
        axis = next(one for one in (axis, *(finding.axis for finding in findings), axes[0]) if one in axes)
        *_, last = its = [c for c in comparisons if c.excerpt.axis == axis]
        shaft, ours = last.shaft, last.spectra
        alike = [c for c in its if abs((c.shaft or c.speed) / (shaft or last.speed) - 1) <= SLIP]
        sides = [ours] if ours.unit else [c.spectra for c in alike], [n.spectra for n in last.references]
        repeating = next((finding for finding in findings if finding.hertz and finding.band), None)
        row = ours.carriers.index(repeating.band) if repeating and repeating.band else -1

        def curves(edges: np.ndarray, measure: Callable[[Spectra], np.ndarray], shown: _Scale) -> Curves:
            heard, normal = (shown(np.mean([*map(measure, side)], axis=0)) if side else None for side in sides)
            return Curves(hertz=((edges[:-1] + edges[1:]) / 2).round(2).tolist(), heard=heard or [], normal=normal)

        marks = _marks(shaft, bearings) if shaft else []
        wanted = max(_LEAST_TOP, _HARMONICS * ((repeating and repeating.hertz) or 0), *(mark.hertz for mark in marks))
        rates = _edges(
            np.linspace(4 * ours.envelope.step, min(1.1 * wanted, ours.envelope.hertz[-1]), _POINTS), ours.envelope
        )
        lowest = min(_LOWEST, (shaft or _LOWEST) / 4) if ours.unit else _LOWEST
        lines = ours.fine_spectrum if ours.unit else ours.spectrum
        hertz = _edges(np.geomspace(max(lowest, 4 * lines.step), ours.resolution.top - 1, _POINTS), lines)
        plots = cls(
            spectrum=curves(hertz, lambda s: _levels(s, hertz), _decibels),
            envelope=curves(rates, lambda s: s.envelope.maxima(power(s.envelope.prominence[row]), rates), _decibels),
            band=ours.carriers[row],
            marks=marks,
            unit=ours.unit,
            axis=axis,
            axes=[name for name in axes if name],
        )
        if ours.unit:
            line = next((finding.hertz for finding in findings if finding.velocity and finding.hertz), 0)
            top = min(max(_ORDERS * (shaft or line or np.inf), 1.2 * line, 40 * lines.step), ours.velocity.hertz[-1])
            low = _edges(np.linspace(max(lowest, 6 * lines.step), top, _POINTS), lines)
            plots.velocity = curves(low, lambda s: s.velocity.maxima(s.velocity.amplitudes[0], low), _significant)
            plots.waveform = _waveform(ours, shaft)
        return plots


def _marks(shaft: float, bearings: Sequence[Bearing]) -> list[Mark]:
    orders: list[tuple[str, float, str | None]] = [("shaft", 1.0, None)]
    for bearing in bearings:
        orders += [(part, order, bearing.title if bearings[1:] else None) for part, order in bearing.orders.items()]
    return [
        Mark(name=name, harmonic=harmonic, hertz=round(harmonic * order * shaft, 2), bearing=whose)
        for name, order, whose in dict.fromkeys(orders)
        for harmonic in range(1, _HARMONICS + 1)
    ]


def _levels(spectra: Spectra, edges: np.ndarray) -> np.ndarray:
    if spectra.unit:
        return spectra.fine_spectrum.maxima(spectra.fine_spectrum.amplitudes[0] ** 2, edges)
    return spectra.spectrum.maxima(spectra.spectrum.power[0], edges)


def _waveform(spectra: Spectra, shaft: float | None) -> Waveform:
    samples = spectra.samples[: max(FEWEST_SAMPLES, round(spectra.rate * (_TURNS / shaft if shaft else 1)))]
    size = -(-len(samples) // _POINTS)
    stretches = samples[: len(samples) // size * size].reshape(-1, size)
    places = np.unique(size * np.arange(len(stretches)) + [stretches.argmin(axis=1), stretches.argmax(axis=1)])
    return Waveform(seconds=(places / spectra.rate).round(6).tolist(), values=_significant(samples[places]))


def _edges(hertz: np.ndarray, lines: Spectrum) -> np.ndarray:
    """No closer than the bins."""
    return lines.step * np.unique(np.round(hertz / lines.step))


def _decibels(powers: np.ndarray) -> list[float]:
    return [round(level, 1) for level in decibels(powers, FLOOR).tolist()]


def _significant(values: np.ndarray) -> list[float]:
    return [float(f"{value:.4g}") for value in values.tolist()]
