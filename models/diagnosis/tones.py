"""Tones that are new or have grown, with their harmonics and sidebands."""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from models.diagnosis.comparison import Comparison
from models.diagnosis.findings import MOST_HARMONICS, Finding
from models.diagnosis.spectra import SLIP
from models.sound.spectrum import FLOOR, Spectrum
from models.sound.transforms import decibels

_SIGMAS = 6.0  # of noise; there are thousands of bins
_MOST_FAMILIES = 2
_TOLERANCE = 0.002  # of a frequency
_SIDE = 0.3  # of a tone's frequency: how far off its sidebands may be

# In dB:
_PROMINENT = 10.0  # over the noise around it
_WEAK = 6.0  # a fundamental this far under its harmonic does not count, nor a sideband this unlike its mirror
_RINGING = 1.0  # of the noise around a tone, over every normal recording's
_GROWN = 6.0  # over the normal recordings


@dataclass(frozen=True)
class _Tone:
    hertz: float
    level: float
    growth: float


def tones(comparison: Comparison, impacts: list[Finding]) -> list[Finding]:
    lines, shaft = comparison.spectra.spectrum, comparison.shaft
    peaks = lines.peaks(0, max(_PROMINENT, lines.threshold(_SIGMAS)))
    if rate := next((one.hertz for one in impacts if one.kind != "modulation"), None):
        # Impacts fill the spectrum with lines from their rate upwards, and raise the noise wherever they ring.
        risen, _ = comparison.excess(lambda spectra: spectra.floor)
        ringing = np.interp(lines.hertz[peaks], comparison.spectra.edges[1:], risen) >= _RINGING
        peaks = peaks[(lines.hertz[peaks] < rate * (1 - SLIP)) & ~ringing]
    new = _grown(comparison, peaks)
    found: list[Finding] = []
    while new and len(found) < _MOST_FAMILIES:
        lead = max(new, key=lambda tone: tone.growth)
        hertz, sidebands = _with_sidebands(lines, peaks, new, lead)
        if not sidebands:
            roots = [tone for tone in new if tone.level >= lead.level - _WEAK and _multiple(lead.hertz, tone.hertz)]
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
    places = [(one.spectra, ratio) for one in comparison.references for ratio in {1.0, one.ratio}]
    places += [(spectra, 1.0) for spectra in comparison.spare]  # the hall's tones come and go
    normal = np.max([spectra.ceiling(hertz / ratio) for spectra, ratio in places], axis=0)
    levels = decibels(lines.power[0, peaks], FLOOR)
    growth, rise = levels - normal[0], lines.prominence[0, peaks] - normal[1]
    grown = np.flatnonzero((growth >= _GROWN) & (rise >= _GROWN / 2))
    return [_Tone(lines.frequency(0, peaks[i]), levels[i], growth[i]) for i in grown]


def _near(hertz: float | np.ndarray, other: float) -> np.ndarray:
    return np.abs(hertz - other) <= max(1.0, _TOLERANCE * other)


def _multiple(hertz: float, fundamental: float) -> int:
    """0 if it is none, or too high a one to be sure of."""
    multiple = round(hertz / fundamental)
    return multiple if multiple <= MOST_HARMONICS and _near(multiple * fundamental, hertz) else 0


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
        balanced = np.abs(decibels(lines.power[0, there], FLOOR) - side.level) <= _WEAK
        if 2 * _TOLERANCE * carrier < spacing < _SIDE * carrier and balanced.any():
            return carrier, spacing
    return lead.hertz, None
