"""The findings of one recording, and those that several agree on."""

from collections.abc import Mapping, Sequence

import numpy as np

from models.diagnosis.broadband import broadband
from models.diagnosis.comparison import Comparison
from models.diagnosis.findings import MOST_HARMONICS, Finding
from models.diagnosis.impacts import impacts
from models.diagnosis.messages import described
from models.diagnosis.spectra import SLIP
from models.diagnosis.tones import tones

_FASTER = 0.03  # of the speed; the mains and the load move it by less
_MARGIN = 2.0  # dB past anything that the normal recordings show against each other
_CORROBORATED = 4  # recordings, from which their agreement rules out chance


def findings(comparisons: Sequence[Comparison], bearing: Mapping[str, float] | None = None) -> list[Finding]:
    """Of one recording, or of several of one fault. The strongest comes first."""
    each = [_found(comparison, bearing, len(comparisons) < _CORROBORATED) for comparison in comparisons]
    return described(sorted(_agreed(each), key=_rank))


def _found(comparison: Comparison, bearing: Mapping[str, float] | None, alone: bool) -> list[Finding]:
    repeating = impacts(comparison, bearing)
    found = []
    for search in (tones, broadband):
        some = search(comparison, repeating)
        spurious = [one for control in comparison.controls() for one in search(control, [])] if some and alone else []
        found += [finding for finding in some if all(_exceeds(finding, one) for one in spurious)]
    if abs(comparison.speed - 1) >= _FASTER:
        found.append(Finding(kind="speed", speed=comparison.speed))
    return [*repeating, *found]


def _exceeds(finding: Finding, spurious: Finding) -> bool:
    alike = finding.kind == spurious.kind and bool(finding.band) == bool(spurious.band)
    return not alike or abs(finding.decibels or 0) >= abs(spurious.decibels or 0) + _MARGIN


def _agreed(each: Sequence[list[Finding]]) -> list[Finding]:
    """What enough recordings show, as the middle one of them shows it."""
    groups: list[dict[int, Finding]] = []
    for index, found in enumerate(each):
        for finding in found:
            group = next((group for group in groups if any(_same(finding, other) for other in group.values())), None)
            if group is None:
                groups.append(group := {})
            group.setdefault(index, finding)
    named = sorted((len(group) for group in groups if next(iter(group.values())).names_a_part), reverse=True)
    disputed = 2 * sum(named[1:])  # a name needs more than twice the support of all the others
    kept = []
    for group in groups:
        middle = sorted(group.values(), key=lambda finding: finding.decibels or finding.speed or 0)[len(group) // 2]
        # Bursts and a fault that is just beginning come and go. So do a hall's tones, which need a majority.
        enough = (
            3 * len(group) >= len(each)
            if middle.names_a_part or middle.kind == "bursts"
            else 2 * len(group) > len(each)
        )
        if enough and not (middle.names_a_part and len(group) <= disputed):
            kept.append(middle.model_copy(update={"clips": len(group)}))
    parts = [finding for finding in kept if finding.names_a_part]
    return [
        finding
        for finding in kept
        if finding in parts or not any(same_rate(finding, part) or harmonic_of(finding, part) for part in parts)
    ]


def _same(one: Finding, other: Finding) -> bool:
    """Whether two recordings show the same thing."""
    if one.kind != other.kind:
        return False
    if one.hertz:
        return one.names_a_part or same_rate(one, other)
    if one.speed and other.speed:
        return (one.speed > 1) == (other.speed > 1)
    if np.sign(one.decibels or 0) != np.sign(other.decibels or 0):
        return False
    if one.band and other.band:
        return one.band[0] < other.band[1] and other.band[0] < one.band[1]
    return one.band == other.band


def same_rate(one: Finding, other: Finding) -> bool:
    """In Hz, or in orders if the speed has changed between them."""
    pairs = ((one.hertz, other.hertz), (one.order, other.order))
    return any(ours and theirs and abs(ours / theirs - 1) <= SLIP for ours, theirs in pairs)


def harmonic_of(finding: Finding, impacts: Finding) -> bool:
    """Whether it lies at the rate of those impacts, or at a low multiple of that."""
    multiple = (finding.hertz or 0) / (impacts.hertz or 1)
    return 1 <= round(multiple) <= MOST_HARMONICS and abs(multiple / round(multiple) - 1) <= SLIP / 4


def _rank(finding: Finding) -> tuple[int, float]:
    """Strongest first; but impacts bring tones and noise with them, and anything may change the level."""
    tier = {"tone": 1, "hiss": 1, "bursts": 1, "speed": 2, "level": 3}.get(finding.kind, 0)
    return tier - finding.names_a_part, -abs(finding.decibels or 0)
