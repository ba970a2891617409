"""The findings of one recording, and those that several agree on."""

from collections.abc import Sequence

import numpy as np

from models.diagnosis.bearing import Bearing
from models.diagnosis.broadband import broadband
from models.diagnosis.comparison import Comparison
from models.diagnosis.findings import Finding, harmonic_number
from models.diagnosis.impacts import impacts
from models.diagnosis.messages import described
from models.diagnosis.spectra import SLIP
from models.diagnosis.tones import tones
from models.diagnosis.velocity import ROUGH, velocity_line

_FASTER = 0.03  # of the speed; the mains and the load move it by less
_MARGIN = 2.0  # dB past anything that the normal recordings show against each other
_CORROBORATED = 4  # recordings, from which their agreement rules out chance


def findings(
    comparisons: Sequence[Comparison], bearings: Sequence[Bearing] = (), limit: float = ROUGH
) -> list[Finding]:
    """Of one recording, or of several of one fault, over all their axes. The strongest comes first.

    `limit` is the velocity, in mm/s, from which vibration is a fault by itself.
    """
    every = []
    for axis in dict.fromkeys(comparison.excerpt.axis for comparison in comparisons):
        its = [comparison for comparison in comparisons if comparison.excerpt.axis == axis]
        each = [_found(comparison, bearings, limit, len(its) < _CORROBORATED) for comparison in its]
        every += [finding.model_copy(update={"axis": axis}) for finding in _agreed(each)]
    kept: list[Finding] = []
    for finding in sorted(every, key=_rank):
        if not any(_explains(other, finding) for other in kept):
            kept.append(finding)
    return described(kept, vibration=any(comparison.spectra.unit for comparison in comparisons))


def _found(comparison: Comparison, bearings: Sequence[Bearing], limit: float, alone: bool) -> list[Finding]:
    repeating = impacts(comparison, bearings)
    found = velocity_line(comparison, limit) if comparison.spectra.unit else []
    for search in (tones, broadband) if comparison.references else ():
        some = search(comparison, repeating)
        spurious = [one for control in comparison.controls() for one in search(control, [])] if some and alone else []
        found += [finding for finding in some if all(_exceeds(finding, one) for one in spurious)]
    if abs(comparison.speed - 1) >= _FASTER:
        found.append(Finding(kind="speed", speed=comparison.speed))
    return [*repeating, *found]


def _explains(stronger: Finding, finding: Finding) -> bool:
    """Whether the finding only repeats a stronger one."""
    if stronger.names_a_part and not finding.names_a_part:
        return same_rate(finding, stronger) or harmonic_of(finding, stronger)
    if stronger.velocity and finding.kind == "tone" and not finding.velocity:
        return harmonic_of(finding, stronger)
    if stronger.axis == finding.axis:
        return False
    if stronger.velocity and finding.velocity:  # a smaller line on another axis is the same force's harmonic
        return harmonic_of(finding, stronger)
    return _same(stronger, finding)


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
        middle = group[max(group)] if middle.velocity else middle  # a measurement is given as it last was
        # Bursts and a fault that is just beginning come and go. So do a hall's tones, which need a majority.
        enough = (
            3 * len(group) >= len(each)
            if middle.names_a_part or middle.kind == "bursts"
            else 2 * len(group) > len(each)
        )
        if enough and not (middle.names_a_part and len(group) <= disputed):
            kept.append(middle.model_copy(update={"clips": len(group)}))
    return kept


def _same(one: Finding, other: Finding) -> bool:
    """Whether two recordings show the same thing."""
    if one.kind != other.kind or bool(one.velocity) != bool(other.velocity):
        return False
    if one.hertz:
        return one.bearing == other.bearing if one.names_a_part else same_rate(one, other)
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


def same_fault(ours: Sequence[Finding], theirs: Sequence[Finding], in_hertz: bool) -> bool:
    """Whether the first findings of two faults repeat alike: in orders, or else `in_hertz` where those compare."""
    if not (ours and theirs and (one := ours[0]).hertz and (other := theirs[0]).hertz):
        return False
    if bool(one.band) != bool(other.band) or (one.names_a_part and other.names_a_part and one.kind != other.kind):
        return False
    if one.order and other.order:
        return abs(one.order / other.order - 1) <= SLIP
    return in_hertz and abs(one.hertz / other.hertz - 1) <= SLIP


def harmonic_of(finding: Finding, impacts: Finding) -> bool:
    """Whether it lies at the rate of those impacts, or at a low multiple of that."""
    return bool(harmonic_number(finding.hertz or 0, impacts.hertz or 1, SLIP / 4))


def _rank(finding: Finding) -> tuple[int, float]:
    """Strongest first; but impacts bring tones and noise with them, and anything may change the level.

    A large force once a turn makes a machine rattle, so it comes before impacts that name no part.
    """
    if finding.velocity:
        return -1, -finding.velocity
    tier = {"tone": 1, "hiss": 1, "bursts": 1, "speed": 2, "level": 3}.get(finding.kind, 0)
    return tier - 2 * finding.names_a_part, -abs(finding.decibels or 0)
