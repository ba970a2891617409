"""Repeating impacts: families of harmonics in the envelope spectrum that the normal sound lacks.

The families are found first, and only then held against the bearing's frequencies. Looking at those frequencies alone
would find another family's harmonics and sidebands there, and name the wrong part.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.diagnosis.bearing import Bearing
from models.diagnosis.comparison import Comparison
from models.diagnosis.findings import Finding, Part
from models.diagnosis.messages import is_mains
from models.diagnosis.spectra import SLIP
from models.sound.spectrum import Spectrum, local_maxima

_HARMONICS = np.arange(1, 4)
_FASTEST = 850.0  # Hz; a second harmonic must fit into the envelope spectrum
_MOST_CANDIDATES = 40
_LOCKED = 0.003  # of a rate: nearer than this to a multiple of the shaft's, it does not slip as a bearing does
_PRECISION = 0.05  # bins, to which the spacing of lines is measured
_SLOWEST = 1.1  # turns; no part is struck less often

_LINE, _SECOND_LINE = 3.0, 2.3  # standard deviations of noise

# In dB. Healthy bearings show their defect frequencies too, and a bearing with one fault shows the others faintly:
_NEW = 6.0  # over the normal recordings; healthy seconds of the real sets reach 5
_CLEAR = 11.0  # over the noise, in a second; 2 more for each doubling. Other parts' frequencies reach 12 in two
_ALONE = 4.0  # more than that, with no baseline to say that it is new
_WEAK = 10.0  # a fundamental, a harmonic or a sideband this far under its family does not count
_RIVALS = 6.0  # nor does a family this far under the strongest


@dataclass(frozen=True)
class _Family:
    rate: float  # Hz
    row: int  # of the envelope spectra
    strength: float  # its first harmonics' mean prominence
    growth: float | None  # of that; None where it is not compared


def impacts(comparison: Comparison, bearings: Sequence[Bearing]) -> list[Finding]:
    """The strongest new family, if there is one. Weaker ones are its harmonics and sidebands, or too uncertain.

    Where no baseline has been learned, a clearly damaged part is named whether it is new or not.
    """
    lines, clear = comparison.envelope, _CLEAR + 2 * max(0, np.log2(comparison.segment))
    new = _strongest(_families(comparison, True)) if comparison.references else []
    named = _named(comparison, new, bearings, clear)
    if not named and not comparison.learned and bearings:
        named = _named(comparison, _strongest(_families(comparison, False)), bearings, clear + _ALONE)
    if named or not new:
        return [named] if named else []
    return [_finding(comparison, _root([_fundamental(lines, family) for family in new]))]


def _strongest(families: Iterator[_Family]) -> list[_Family]:
    ranked = sorted(families, key=lambda family: -family.strength)
    return [family for family in ranked if family.strength >= ranked[0].strength - _RIVALS]


def _named(
    comparison: Comparison, families: list[_Family], bearings: Sequence[Bearing], clear: float
) -> Finding | None:
    """The one part that fits the strongest family which does not turn with a shaft."""
    if not (bearings and (shaft := comparison.shaft)):
        return None
    lines, shafts = comparison.envelope, {shaft * bearing.ratio for bearing in bearings} | {shaft}
    free = []
    for family in families:
        # A defect that turns with the shaft is modulated by it. Its sidebands may then pass for the shaft's harmonics.
        root = _fundamental(lines, family)
        root = family if any(abs(root.rate / turn - 1) <= SLIP for turn in shafts) else root
        if root.rate > _SLOWEST * min(shafts) and not any(_turns_with(lines, root, turn) for turn in shafts):
            free.append(root)
    if not free or (family := _root(free)).strength < clear or is_mains(family.rate):
        return None
    fits = [(part, bearing) for bearing in bearings for part in _parts(family.rate / shaft, bearing)]
    if len({part for part, _ in fits}) != 1:
        return None
    whose = " or ".join(dict.fromkeys(bearing.title for _, bearing in fits)) if len(bearings) > 1 else None
    finding = _finding(comparison, family, fits[0][0])
    return finding.model_copy(update={"bearing": whose}) if finding.names_a_part else None


def _turns_with(lines: Spectrum, family: _Family, shaft: float) -> bool:
    """Whether it is a harmonic of the shaft. The lines beside it give the speed more exactly than anyone enters it."""
    multiple = round(family.rate / shaft)
    if not multiple or abs(family.rate / (multiple * shaft) - 1) > 2 * SLIP:
        return False
    rates, spacings, weights = [], [], []
    for harmonic in _HARMONICS:
        if centre := _line(lines, family, harmonic * family.rate, lines.step):
            rates.append((centre[0] / harmonic, centre[1] * harmonic**2))
            for side in (-2, -1, 1, 2):
                if line := _line(lines, family, centre[0] + side * shaft, abs(side) * SLIP * shaft + lines.step):
                    spacings.append((line[0] - centre[0]) / side)
                    weights.append(min(line[1], centre[1]) * side**2)
    rate = np.average([r for r, _ in rates], weights=[w for _, w in rates]) if rates else family.rate
    if len(spacings) < 3:
        return _is_whole(rate / shaft)
    turn = np.quantile(spacings, 0.5, weights=weights, method="inverted_cdf")
    return bool(abs(rate / multiple - turn) < _LOCKED * turn + _PRECISION * lines.step)


def _line(lines: Spectrum, family: _Family, hertz: float, reach: float) -> tuple[float, float] | None:
    """The frequency and the power over the noise of the highest peak that near, if it is clear."""
    first, last = round((hertz - reach) / lines.step), round((hertz + reach) / lines.step)
    if first < 4 or last + 2 > len(lines.hertz):
        return None
    around = lines.prominence[family.row, first - 1 : last + 2]
    top = int(around.argmax())
    if top in (0, len(around) - 1) or around[top] < lines.threshold(_LINE):
        return None
    return lines.frequency(family.row, first - 1 + top), 10 ** (float(around[top]) / 10)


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


def _rates(lines: Spectrum, low: float, high: float) -> np.ndarray:
    """In steps that miss no harmonic."""
    return np.arange(low, high + lines.step, lines.step / len(_HARMONICS))


def _strengths(lines: Spectrum, rates: np.ndarray) -> np.ndarray:
    """(rows, rates): of the families whose fundamental is there."""
    combs = _at(lines, np.outer(_HARMONICS, rates))
    return combs.mean(axis=1) * (combs[:, 0] >= np.maximum(lines.threshold(_LINE), combs.max(axis=1) - _WEAK))


def _families(comparison: Comparison, only_new: bool) -> Iterator[_Family]:
    lines, coarse = comparison.envelope, comparison.spectra.envelope
    rates = _rates(lines, 6 * lines.step, _FASTEST)
    strengths = _strengths(lines, rates)
    best = strengths.max(axis=0)
    peaks = local_maxima(best, 7)
    peaks = peaks[best[peaks] >= max(lines.threshold(_LINE), 1e-6)]
    for peak in peaks[np.argsort(-best[peaks])][:_MOST_CANDIDATES]:
        rate, ours = float(rates[peak]), strengths[:, peak]
        if not only_new:
            yield _Family(rate, int(ours.argmax()), ours.max(), None)
            continue
        # Growth is measured at the resolution of the normal recordings.
        growth = _strengths(coarse, rates[peak : peak + 1])[:, 0] - _normal_strength(comparison, rate)
        if (new := (growth >= _NEW) & (ours > 0)).any():
            row = int(np.argmax(ours * new))
            yield _Family(rate, row, ours[row], growth[row])


def _normal_strength(comparison: Comparison, rate: float) -> np.ndarray:
    """(rows,): of the strongest family near that rate in any normal recording."""
    combs = [
        _at(lines, np.outer(_HARMONICS, _rates(lines, rate / ratio * (1 - SLIP), rate / ratio * (1 + SLIP))))
        for reference in comparison.references
        for lines in [reference.spectra.envelope]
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


def _parts(order: float, bearing: Bearing) -> set[Part]:
    """Those that it fits. A rolling element may strike one race harder, and so once a spin."""
    orders = [*bearing.orders.items(), ("rolling element", bearing.orders["rolling element"] / 2)]
    return {part for part, its in orders if abs(order / its - 1) <= SLIP + _LOCKED}


def _sidebands(lines: Spectrum, family: _Family) -> float | None:
    """The spacing of the strongest lines that stand on both sides of its first two harmonics."""
    spacings = np.arange(8 * lines.step, 0.45 * family.rate, lines.step / 2)  # nearer ones are the line's own skirt
    if not len(spacings):
        return None
    sides = np.array([harmonic * family.rate + sign * spacings for harmonic in (1, 2) for sign in (-1, 1)])
    heights = _at(lines, sides, family.row).min(axis=0)
    clear = heights.max() >= max(lines.threshold(_LINE), family.strength - _WEAK)
    return float(spacings[heights.argmax()]) if clear else None


def _finding(comparison: Comparison, family: _Family, part: Part | None = None) -> Finding:
    lines = comparison.envelope
    heights = _at(lines, family.rate * np.arange(1, 7), family.row)
    second = heights[1:3].max()
    repeats = second >= lines.threshold(_SECOND_LINE)
    impulsive = repeats and second >= heights[0] - _WEAK
    return Finding(
        kind=part if part and repeats else "impacts" if impulsive else "modulation",
        decibels=family.strength if family.growth is None else family.growth,
        compared=family.growth is not None,
        hertz=family.rate,
        order=family.rate / comparison.shaft if comparison.shaft else None,
        harmonics=(np.flatnonzero(heights >= lines.threshold(_SECOND_LINE)) + 1).tolist(),
        sidebands=_sidebands(lines, family),
        band=comparison.spectra.carriers[family.row],
    )
