"""Repeating impacts: families of harmonics in the envelope spectrum that the normal sound lacks.

The families are found first, and only then held against the bearing's frequencies. Looking at those frequencies alone
would find another family's harmonics and sidebands there, and name the wrong part.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from models.diagnosis.comparison import Comparison
from models.diagnosis.findings import PARTS, Finding, Part
from models.diagnosis.messages import is_mains
from models.diagnosis.spectra import SLIP
from models.sound.spectrum import Spectrum

_HARMONICS = np.arange(1, 4)
_FASTEST = 850.0  # Hz; a second harmonic must fit into the envelope spectrum
_MOST_CANDIDATES = 40
_OTHER_SPEED = 0.15  # of a rate
_LOCKED = 0.003  # of a rate: nearer than this to a multiple of the shaft's, it does not slip as a bearing does

# In standard deviations of noise:
_LINE, _SECOND_LINE = 3.0, 2.3

# In dB. Healthy bearings show their defect frequencies too, and a bearing with one fault shows the others faintly:
_NEW = 6.0  # over the normal recordings; healthy seconds of the real sets reach 5
_CLEAR = 11.0  # over the noise, in a second; 2 more for each doubling. Other parts' frequencies reach 12 in two
_WEAK_FUNDAMENTAL = 10.0  # under a harmonic, which is then the real fundamental
_SMOOTH = 12.0  # harmonics this far under the fundamental make a swell, not a strike
_RIVALS = 6.0  # families this far under the strongest are only its traces
_PEERS = 3.0  # lines that differ by less are equally strong


@dataclass(frozen=True)
class _Family:
    rate: float  # Hz
    row: int  # of the envelope spectra
    strength: float  # its first harmonics' mean prominence
    growth: float  # of that


def impacts(comparison: Comparison, bearing: Mapping[str, float] | None) -> list[Finding]:
    """The strongest new family, if there is one. Weaker ones are its harmonics and sidebands, or too uncertain."""
    lines, shaft = comparison.spectra.envelope, comparison.shaft
    turn = shaft and _turning_rate(lines, shaft)
    families = sorted(_new_families(comparison), key=lambda family: -family.strength)
    families = [_fundamental(lines, f) for f in families if f.strength >= families[0].strength - _RIVALS]
    if bearing and shaft and turn:
        # A defect that turns with the shaft or with the cage is modulated by them, and they may be the stronger.
        free = [family for family in families if family.rate > turn and not _is_whole(family.rate / turn)]
        clear = _CLEAR + 2 * np.log2(comparison.spectra.resolution.segment)
        for family in (_root(strongest, free) for strongest in free[:1]):
            if family.strength >= clear and (part := _part(family.rate, bearing, (shaft, turn))):
                return [_finding(comparison, family, turn, part)]
    if not families:
        return []
    family = _root(families[0], families)
    usual = _usual_strength(comparison, family.rate, _OTHER_SPEED)[family.row]
    if not comparison.excerpt.measured and family.strength < usual + _PEERS:
        return []  # it may be the machine's own rhythm, at a speed that could not be told
    return [_finding(comparison, family, turn, None)]


def _is_whole(multiple: float) -> bool:
    return abs(multiple - round(multiple)) < _LOCKED * multiple


def _root(family: _Family, families: list[_Family]) -> _Family:
    """The slowest family that it is a low harmonic of; that may be itself."""
    roots = [other for other in families if family.rate / other.rate < 4.5 and _is_whole(family.rate / other.rate)]
    return min(roots, key=lambda other: (-round(family.rate / other.rate), -other.strength))


def _at(lines: Spectrum, hertz: np.ndarray, row: int | slice = slice(None)) -> np.ndarray:
    """The prominence at some frequencies. A gap counts no worse than plain noise, nor does what lies off the axis."""
    bins = np.round(hertz / lines.step).astype(int)
    return np.maximum(lines.prominence[row].take(bins, axis=-1, mode="clip"), 0) * (bins < len(lines.hertz))


def _combs(lines: Spectrum, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Rates, in steps that miss no harmonic; and (rows, harmonics, rates) prominence."""
    rates = np.arange(low, high + lines.step, lines.step / len(_HARMONICS))
    return rates, _at(lines, np.outer(_HARMONICS, rates))


def _turning_rate(lines: Spectrum, shaft: float) -> float:
    """The shaft's rate as the envelope shows it, which is more exact than any that was given."""
    rates, combs = _combs(lines, shaft * (1 - SLIP), shaft * (1 + SLIP) - lines.step)
    row, best = np.unravel_index(combs.mean(axis=1).argmax(), combs[:, 0].shape)
    clear = np.median(combs[row, :, best]) >= lines.threshold(_LINE + 1)
    return _refined(lines, int(row), rates[best]) if clear else shaft


def _refined(lines: Spectrum, row: int, rate: float) -> float:
    """From the peaks of the harmonics that are there, between bins."""
    estimates, weights = [rate], [1e-9]
    for harmonic in _HARMONICS:
        first = max(0, round(harmonic * rate / lines.step) - 1)
        peak = first + int(_at(lines, lines.step * np.arange(first, first + 3), row).argmax())
        if 0 < peak < len(lines.hertz) - 1 and lines.prominence[row, peak] >= lines.threshold(_LINE):
            estimates.append(lines.frequency(row, peak) / harmonic)
            weights.append(harmonic**2 * lines.prominence[row, peak])
    return float(np.average(estimates, weights=weights))


def _new_families(comparison: Comparison) -> Iterator[_Family]:
    lines = comparison.spectra.envelope
    rates, combs = _combs(lines, 6 * lines.step, _FASTEST)
    first = combs[:, 0]
    possible = first >= np.maximum(lines.threshold(_LINE), combs.max(axis=1) - _WEAK_FUNDAMENTAL)
    strengths = combs.mean(axis=1) * possible
    best = strengths.max(axis=0)
    floor = lines.threshold(_LINE)
    for _ in range(_MOST_CANDIDATES):
        if best[index := int(best.argmax())] < floor:
            return
        best[max(0, index - 6) : index + 7] = 0  # the rest of this peak
        rate = float(rates[index])
        growth = strengths[:, index] - _usual_strength(comparison, rate)
        if (new := growth >= _NEW).any():
            row = int(np.argmax(strengths[:, index] * new))
            floor = max(floor, strengths[row, index] - _RIVALS)
            yield _Family(_refined(lines, row, rate), row, strengths[row, index], growth[row])


def _usual_strength(comparison: Comparison, rate: float, share: float = SLIP) -> np.ndarray:
    """(rows,): of the strongest family near that rate in any normal recording."""
    strengths = [
        _combs(normal.spectra.envelope, rate / ratio * (1 - share), rate / ratio * (1 + share))[1]
        .mean(axis=1)
        .max(axis=1)
        for normal in comparison.references
        for ratio in {1.0, normal.ratio}
    ]
    return np.max(strengths, axis=0)


def _fundamental(lines: Spectrum, family: _Family) -> _Family:
    """Every seventh harmonic of a knock once a turn is a family too. The lines between give it away."""
    divisors = np.arange(min(24, int(family.rate / (3 * lines.step))), 1, -1)
    neighbours = _at(lines, family.rate * (1 + np.outer([-1, 1], 1 / divisors)), family.row).min(axis=0)
    for divisor in divisors[neighbours >= lines.threshold(_SECOND_LINE)].tolist():
        harmonics = np.arange(1, 3 * divisor + 2)
        heights = _at(lines, harmonics * family.rate / divisor, family.row)
        between = harmonics % divisor > 0
        beside = np.add.outer(divisor * _HARMONICS, [-1, 1]) - 1
        if np.median(heights[between]) >= lines.threshold(_LINE) and heights[beside].mean() >= family.strength - _PEERS:
            return replace(family, rate=family.rate / divisor)
    return family


def _part(rate: float, bearing: Mapping[str, float], speeds: tuple[float, ...]) -> Part | None:
    """The one part that the rate fits. A rolling element may strike one race harder, and so once a spin."""
    orders = [*((bearing[key], part) for key, part in PARTS.items()), (bearing["ball"] / 2, PARTS["ball"])]
    fits = {part for order, part in orders for speed in speeds if abs(rate / (order * speed) - 1) <= SLIP + _LOCKED}
    return fits.pop() if len(fits) == 1 and not is_mains(rate) else None


def _sidebands(lines: Spectrum, family: _Family) -> float | None:
    """The spacing of the strongest lines that stand on both sides of its first two harmonics."""
    spacings = np.arange(8 * lines.step, 0.45 * family.rate, lines.step / 2)  # nearer ones are the line's own skirt
    if not len(spacings):
        return None
    sides = np.array([harmonic * family.rate + sign * spacings for harmonic in (1, 2) for sign in (-1, 1)])
    heights = _at(lines, sides, family.row).min(axis=0)
    if heights.max() < max(lines.threshold(_LINE), family.strength - _SMOOTH):
        return None
    best = int(heights.argmax())
    closer = heights[np.abs(2 * spacings - spacings[best]).argmin()] >= max(
        lines.threshold(_LINE), heights[best] - 2 * _RIVALS
    )
    return float(spacings[best] / 2 if closer and spacings[best] > 2 * spacings[0] else spacings[best])


def _finding(comparison: Comparison, family: _Family, turn: float | None, part: Part | None) -> Finding:
    lines = comparison.spectra.envelope
    heights = _at(lines, family.rate * np.arange(1, 7), family.row)
    second = heights[1:3].max()
    repeats = second >= lines.threshold(_SECOND_LINE)
    sharp = repeats and second >= heights[0] - _SMOOTH
    return Finding(
        kind=part if part and repeats else "impacts" if sharp else "modulation",
        decibels=family.growth,
        hertz=family.rate,
        order=family.rate / turn if turn else None,
        harmonics=(np.flatnonzero(heights >= lines.threshold(_SECOND_LINE)) + 1).tolist(),
        sidebands=_sidebands(lines, family),
        band=comparison.spectra.carriers[family.row],
    )
