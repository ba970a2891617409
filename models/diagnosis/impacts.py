"""Repeating impacts: families of harmonics in the envelope spectrum that the normal sound lacks.

The families are found first, and only then held against the bearing's frequencies. Looking at those frequencies alone
would find another family's harmonics and sidebands there, and name the wrong part.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import scipy

from models.diagnosis.comparison import Comparison
from models.diagnosis.findings import PARTS, Finding, Part
from models.diagnosis.messages import is_mains
from models.diagnosis.spectra import SLIP
from models.sound.spectrum import Spectrum

_HARMONICS = np.arange(1, 4)
_FASTEST = 850.0  # Hz; a second harmonic must fit into the envelope spectrum
_MOST_CANDIDATES = 40
_LOCKED = 0.003  # of a rate: nearer than this to a multiple of the shaft's, it does not slip as a bearing does

_LINE, _SECOND_LINE = 3.0, 2.3  # standard deviations of noise

# In dB. Healthy bearings show their defect frequencies too, and a bearing with one fault shows the others faintly:
_NEW = 6.0  # over the normal recordings; healthy seconds of the real sets reach 5
_CLEAR = 11.0  # over the noise, in a second; 2 more for each doubling. Other parts' frequencies reach 12 in two
_WEAK = 10.0  # a fundamental, a harmonic or a sideband this far under its family does not count
_RIVALS = 6.0  # nor does a family this far under the strongest


@dataclass(frozen=True)
class _Family:
    rate: float  # Hz
    row: int  # of the envelope spectra
    strength: float  # its first harmonics' mean prominence
    growth: float  # of that


def impacts(comparison: Comparison, bearing: Mapping[str, float] | None) -> list[Finding]:
    """The strongest new family, if there is one. Weaker ones are its harmonics and sidebands, or too uncertain."""
    lines, shaft = comparison.spectra.envelope, comparison.shaft
    families = sorted(_new_families(comparison), key=lambda family: -family.strength)
    families = [_fundamental(lines, f) for f in families if f.strength >= families[0].strength - _RIVALS]
    if bearing and shaft:
        # A defect that turns with the shaft or with the cage is modulated by them, and they may be the stronger.
        turn = next((family.rate for family in families if abs(family.rate / shaft - 1) <= SLIP), shaft)
        free = [family for family in families if family.rate > turn and not _is_whole(family.rate / turn)]
        clear = _CLEAR + 2 * np.log2(comparison.spectra.resolution.segment)
        if free and (family := _root(free)).strength >= clear and (part := _part(family.rate, bearing, shaft)):
            return [_finding(comparison, family, part)]
    return [_finding(comparison, _root(families), None)] if families else []


def _is_whole(multiple: float) -> bool:
    return abs(multiple - round(multiple)) < _LOCKED * multiple


def _root(families: list[_Family]) -> _Family:
    """The slowest family that the first is a low harmonic of; that may be itself."""
    rate = families[0].rate
    roots = [other for other in families if rate / other.rate < 4.5 and _is_whole(rate / other.rate)]
    return min(roots, key=lambda other: (-round(rate / other.rate), -other.strength))


def _at(lines: Spectrum, hertz: np.ndarray, row: int | slice = slice(None)) -> np.ndarray:
    """The prominence at some frequencies. A gap counts no worse than plain noise, nor does what lies off the axis."""
    bins = np.round(hertz / lines.step).astype(int)
    return np.maximum(lines.prominence[row].take(bins, axis=-1, mode="clip"), 0) * (bins < len(lines.hertz))


def _combs(lines: Spectrum, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Rates, in steps that miss no harmonic; and (rows, harmonics, rates) prominence."""
    rates = np.arange(low, high + lines.step, lines.step / len(_HARMONICS))
    return rates, _at(lines, np.outer(_HARMONICS, rates))


def _new_families(comparison: Comparison) -> Iterator[_Family]:
    lines = comparison.spectra.envelope
    rates, combs = _combs(lines, 6 * lines.step, _FASTEST)
    possible = combs[:, 0] >= np.maximum(lines.threshold(_LINE), combs.max(axis=1) - _WEAK)
    strengths = combs.mean(axis=1) * possible  # (rows, rates)
    best = strengths.max(axis=0)
    peaks, _ = scipy.signal.find_peaks(best, height=lines.threshold(_LINE), distance=7)
    for peak in peaks[np.argsort(-best[peaks])][:_MOST_CANDIDATES]:
        growth = strengths[:, peak] - _normal_strength(comparison, rates[peak])
        if (new := growth >= _NEW).any():
            row = int(np.argmax(strengths[:, peak] * new))
            yield _Family(float(rates[peak]), row, strengths[row, peak], growth[row])


def _normal_strength(comparison: Comparison, rate: float) -> np.ndarray:
    """(rows,): of the strongest family near that rate in any normal recording."""
    combs = [
        _combs(reference.spectra.envelope, rate / ratio * (1 - SLIP), rate / ratio * (1 + SLIP))[1]
        for reference in comparison.references
        for ratio in {1.0, reference.ratio}
    ]
    return np.concatenate(combs, axis=2).mean(axis=1).max(axis=1)


def _fundamental(lines: Spectrum, family: _Family) -> _Family:
    """Every seventh harmonic of an impact once a turn is a family too. The lines between show that."""
    divisors = np.arange(min(24, int(family.rate / (3 * lines.step))), 1, -1)
    neighbours = _at(lines, family.rate * (1 + np.outer([-1, 1], 1 / divisors)), family.row).min(axis=0)
    for divisor in divisors[neighbours >= lines.threshold(_SECOND_LINE)].tolist():
        harmonics = np.arange(1, 3 * divisor + 2)
        heights = _at(lines, harmonics * family.rate / divisor, family.row)
        between = harmonics % divisor > 0
        beside = np.add.outer(divisor * _HARMONICS, [-1, 1]) - 1
        if (
            np.median(heights[between]) >= lines.threshold(_LINE)
            and heights[beside].mean() >= family.strength - _RIVALS / 2
        ):
            return replace(family, rate=family.rate / divisor)
    return family


def _part(rate: float, bearing: Mapping[str, float], shaft: float) -> Part | None:
    """The one part that the rate fits. A rolling element may strike one race harder, and so once a spin."""
    orders = [*((bearing[key], part) for key, part in PARTS.items()), (bearing["ball"] / 2, PARTS["ball"])]
    fits = {part for order, part in orders if abs(rate / (order * shaft) - 1) <= SLIP + _LOCKED}
    return fits.pop() if len(fits) == 1 and not is_mains(rate) else None


def _sidebands(lines: Spectrum, family: _Family) -> float | None:
    """The spacing of the strongest lines that stand on both sides of its first two harmonics."""
    spacings = np.arange(8 * lines.step, 0.45 * family.rate, lines.step / 2)  # nearer ones are the line's own skirt
    if not len(spacings):
        return None
    sides = np.array([harmonic * family.rate + sign * spacings for harmonic in (1, 2) for sign in (-1, 1)])
    heights = _at(lines, sides, family.row).min(axis=0)
    clear = heights.max() >= max(lines.threshold(_LINE), family.strength - _WEAK)
    return float(spacings[heights.argmax()]) if clear else None


def _finding(comparison: Comparison, family: _Family, part: Part | None) -> Finding:
    lines = comparison.spectra.envelope
    heights = _at(lines, family.rate * np.arange(1, 7), family.row)
    second = heights[1:3].max()
    repeats = second >= lines.threshold(_SECOND_LINE)
    impulsive = repeats and second >= heights[0] - _WEAK
    return Finding(
        kind=part if part and repeats else "impacts" if impulsive else "modulation",
        decibels=family.growth,
        hertz=family.rate,
        order=family.rate / comparison.shaft if comparison.shaft else None,
        harmonics=(np.flatnonzero(heights >= lines.threshold(_SECOND_LINE)) + 1).tolist(),
        sidebands=_sidebands(lines, family),
        band=comparison.spectra.carriers[family.row],
    )
