"""Tones that are new or have grown, with their harmonics and sidebands."""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from models.diagnosis.comparison import Comparison
from models.diagnosis.findings import Finding
from models.sound.spectrum import FLOOR, Spectrum
from models.sound.transforms import decibels

_SIGMAS = 6.0  # of noise; there are thousands of bins
_MOST_PEAKS, _MOST_FAMILIES, _MOST_HARMONICS = 60, 2, 10
_TOLERANCE = 0.002  # of a frequency
_SIDE = 0.3  # of a tone's frequency: how far off its sidebands may be

# In dB:
_PROMINENT = 10.0  # over the noise around it
_WEAK_FUNDAMENTAL = 8.0  # under a harmonic, which then stands for itself
_BALANCED = 6.0  # between the two sidebands of a pair
_RINGING = 1.0  # of the noise around a tone, over every normal recording's
_GROWN = 6.0  # over the normal recordings


@dataclass(frozen=True)
class _Tone:
    hertz: float
    level: float
    growth: float


def tones(comparison: Comparison, impacts: list[Finding]) -> list[Finding]:
    """Leaves out the lines that the impacts account for."""
    lines, shaft = comparison.spectra.spectrum, comparison.shaft
    peaks = lines.peaks(0, max(_PROMINENT, lines.threshold(_SIGMAS)))
    new = _grown(comparison, peaks)
    for finding in impacts:
        if finding.hertz and finding.kind != "modulation":
            new = [tone for tone in _apart(new, finding.hertz, finding.sidebands) if not _rings(comparison, tone)]
            # Harmonics too high to be told by their frequency.
            low, high = finding.band or (0, 0)
            new = [tone for tone in new if not max(low, 10 * finding.hertz) <= tone.hertz <= high]
    found: list[Finding] = []
    while new and len(found) < _MOST_FAMILIES:
        lead = max(new, key=lambda tone: tone.growth)
        hertz, sidebands = _with_sidebands(lines, peaks, new, lead)
        if not sidebands:
            roots = [
                tone
                for tone in new
                if tone.level >= lead.level - _WEAK_FUNDAMENTAL and _multiple(lead.hertz, tone.hertz)
            ]
            hertz = min(tone.hertz for tone in roots)
        harmonics = sorted({1} | {multiple for tone in new if (multiple := _multiple(tone.hertz, hertz))})
        order = hertz / shaft if shaft else None
        found.append(
            Finding(
                kind="tone", decibels=lead.growth, hertz=hertz, order=order, harmonics=harmonics, sidebands=sidebands
            )
        )
        new = [tone for tone in _apart(new, hertz, sidebands) if tone is not lead]
    return found


def _grown(comparison: Comparison, peaks: np.ndarray) -> list[_Tone]:
    """A tone must be both louder and more prominent: gain makes it only the one, and a quieter hall only the other."""
    lines = comparison.spectra.spectrum
    hertz = lines.hertz[peaks]
    places = [(normal.spectra, ratio) for normal in comparison.references for ratio in {1.0, normal.ratio}]
    places += [(spectra, 1.0) for spectra in comparison.spare]  # the hall's tones come and go
    usual = np.max([spectra.ceiling(hertz / ratio) for spectra, ratio in places], axis=0)
    levels = decibels(lines.power[0, peaks], FLOOR)
    growth, rise = levels - usual[0], lines.prominence[0, peaks] - usual[1]
    grown = np.flatnonzero((growth >= _GROWN) & (rise >= _GROWN / 2))
    return [
        _Tone(lines.frequency(0, peaks[i]), levels[i], growth[i])
        for i in grown[np.argsort(-growth[grown])][:_MOST_PEAKS]
    ]


def _rings(comparison: Comparison, tone: _Tone) -> bool:
    """Whether the noise around it has risen too, as it does where impacts excite the machine."""
    risen, _ = comparison.excess(lambda spectra: spectra.floor)
    return bool(np.interp(tone.hertz, comparison.spectra.edges[1:], risen) >= _RINGING)


def _near(hertz: float | np.ndarray, other: float) -> np.ndarray:
    return np.abs(hertz - other) <= max(1.0, _TOLERANCE * other)


def _multiple(hertz: float, fundamental: float) -> int:
    """0 if it is none, or too high a one to be sure of."""
    multiple = round(hertz / fundamental)
    return multiple if multiple <= _MOST_HARMONICS and _near(multiple * fundamental, hertz) else 0


def _apart(new: list[_Tone], rate: float, spacing: float | None) -> list[_Tone]:
    offsets = (spacing or 0) * np.arange(-4, 5)
    return [tone for tone in new if not _near(round(tone.hertz / rate) * rate + offsets, tone.hertz).any()]


def _with_sidebands(lines: Spectrum, peaks: np.ndarray, new: list[_Tone], lead: _Tone) -> tuple[float, float | None]:
    """The carrier and the spacing. A worn gear's sidebands grow while its mesh tone may stay as it was."""
    near = peaks[np.abs(lines.hertz[peaks] / lead.hertz - 1) < _SIDE]
    louder = [lines.frequency(0, peak) for peak in near[np.argsort(-lines.power[0, near])][:3]]
    pairs = [(carrier, lead) for carrier in takewhile(lambda hertz: hertz != lead.hertz, louder)]
    pairs += [(lead.hertz, tone) for tone in sorted(new, key=lambda tone: abs(tone.hertz - lead.hertz))]
    for carrier, side in pairs:
        spacing, mirror = abs(side.hertz - carrier), 2 * carrier - side.hertz
        there = peaks[_near(lines.hertz[peaks], mirror)]
        balanced = np.abs(decibels(lines.power[0, there], FLOOR) - side.level) <= _BALANCED
        if 2 * _TOLERANCE * carrier < spacing < _SIDE * carrier and balanced.any():
            return carrier, spacing
    return lead.hertz, None
