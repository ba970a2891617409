"""From scores and people's decisions to alarms, as a pure function. Times are POSIX seconds.

CUSUM tests run side by side. `dense` weighs a machine that has half its clips flagged against one that has a tenth;
`sparse` detects a blatant sound that keeps coming back; `drift` a level under the threshold that lasts for hours; and
two more follow the vibration zones. docs/alarms.md gives the reasons and the measurements.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from app.db.tables.monitoring import DecisionKind
from app.monitoring.cusum import ALARM, DAY, HOUR, MINUTE, WARNING, Cusum
from models.sound.vibration.zones import Zone
from models.types import Status

DRIFT_WARNING = 3.0  # hours, times the share of the threshold by which the scores lie over `_RAISED`

_FLAGGED, _NORMAL = math.log(0.5 / 0.1), math.log(0.5 / 0.9)
_NEAR = 2 / 3  # of the way from the threshold to typical sound, a normal clip counts in full
_STOPPED = -0.15  # or the noises in the hall of a machine that stands for a weekend would add up to an alarm
_BLATANT = 2.0  # times the threshold
_RECURS, _STAYS_AWAY = 1.6, -0.2  # they balance at one blatant clip in nine
_BURST = 2  # blatant clips in a row that count as recurring; more are one noise, or for `dense` to find
_ALONE = WARNING / _FLAGGED + 0.01  # how many clips one stands for, if it is clear and the first for a day
_RAISED = 0.35  # of the threshold; healthy machines' scores stay under it, over hours
_HIGHEST = 0.75  # of the threshold; no score adds more drift, so a neighbour that runs for six hours gives no warning
_STANDS_FOR = 2 * HOUR  # at most, a clip does in the drift
_IN_ZONE = ALARM / 3 + 0.01  # a measurement is no matter of chance, but one knock must give no warning
_WORSE = 2.0  # times its score, at which a known fault is news again
_STRONGER = 1.25  # and times its RMS or its velocity: 2 dB
_YEAR = 365 * DAY

# `dismissed`: resolved with no verdict, and not heard to be normal since. `new`: no clip since a new baseline.
# `off`: resolved as switched off, and no clip since.
Phase = Literal["calm", "alarm", "known fault", "dismissed", "new", "off"]


class Size(NamedTuple):
    """A score levels off as a fault grows, and these go on rising. 0 is not known."""

    rms: float = 0.0
    velocity: float = 0.0
    zone: Zone | None = None


class Observation(NamedTuple):
    time: float
    status: Status
    score: float | None = None
    threshold: float | None = 1.0
    seconds: float = 0.0
    pieces: Sequence[float] | None = None  # of a long recording
    min_span: float = 300.0  # seconds
    size: Size = Size()
    repeated: bool = False  # the same audio as the clips before it


class Decision(NamedTuple):
    time: float  # it follows the clips of the same time
    kind: DecisionKind
    peak: float | None = None  # the score of a fault
    detail: list[Any] | None = None  # a fault's `Size`; or the evidence that a `clock` carries into the present
    since: float | None = None  # the first sign of the alarm that a `clock` carries


class Evidence(NamedTuple):
    """All that the past has to say about the next clip. It soon forgets, so a replay soon meets what was stored.

    It is stored by position, so a new field goes last, with a default.
    """

    phase: Phase = "calm"
    dense: Cusum = Cusum()
    sparse: Cusum = Cusum()
    worse: Cusum = Cusum()  # `dense`, with a known fault's `ceiling` and `size` for a threshold
    ceiling: float = 0.0  # of a known fault's score; it stays through the alarm that its growth raises
    burst: int = 0
    judged_at: float = 0.0
    running: bool = False
    drift: float = 0.0
    zone_c: float = 0.0  # or worse
    zone_d: Cusum = Cusum()
    size: Size = Size()  # of a known fault

    @classmethod
    def load(cls, stored: list[Any] | None) -> "Evidence":
        if not stored:
            return _REST
        kinds: list[Any] = [type(part) for part in _REST]
        return cls(*(kinds[place](*part) if isinstance(part, list) else part for place, part in enumerate(stored)))

    def dump(self) -> list[Any] | None:
        used = max((place + 1 for place, rest in enumerate(_REST) if self[place] != rest), default=0)
        return [list(part) if isinstance(part, tuple) else part for part in self[:used]] or None

    @property
    def sums(self) -> tuple[Cusum, ...]:
        """Those that raise an alarm."""
        return self.dense, self.sparse, self.zone_d

    @property
    def level(self) -> float:
        return max(cusum.level for cusum in self.sums)

    @property
    def since(self) -> float | None:
        """The first sign of what has reached a warning."""
        return min((c.since for c in self.sums if c.level >= WARNING and c.since), default=None)

    @property
    def lingers(self) -> bool:
        """Whether something is left of a warning."""
        return bool(self.level or self.zone_c or self.drift > DRIFT_WARNING / 2)

    def at_rest(self, phase: Phase = "calm") -> "Evidence":
        """With only what can give no more than a warning."""
        return Evidence(phase, drift=self.drift, zone_c=self.zone_c)


_REST = Evidence()


@dataclass
class Episode:
    """An alarm, as a replay of the scores finds it."""

    since: float
    raised_at: float
    ended_at: float | None = None


@dataclass
class Tally:
    """Takes a section's clips and decisions in the order of their time."""

    evidence: Evidence = _REST
    previous: float | None = None  # the time of the clip before
    episodes: list[Episode] = field(default_factory=list)  # the last is open while the phase is `alarm`

    def observe(self, clip: Observation) -> None:
        gap = _YEAR if self.previous is None else min(_YEAR, clip.time - self.previous)
        self.previous, before = clip.time, self.evidence.phase
        if clip.status == "off":
            self.evidence = _stopped(self.evidence, gap)
            return
        if not _says_something(self.evidence, clip):
            self.evidence = _REST if before in ("new", "off") and clip.status == "learning" else self.evidence
            return
        for piece in _pieces(clip):
            self.evidence = _weighed(self.evidence, piece, gap)
            if self.evidence.phase != "alarm" and (since := _first_sign(self.evidence, clip.min_span)):
                self.episodes.append(Episode(since, clip.time))
                self.evidence = self.evidence._replace(phase="alarm", worse=Cusum(), size=Size())
            gap = piece.seconds
        if self.evidence.phase in ("alarm", "known fault"):
            self.evidence = _timeless(self.evidence)
        raised = self.evidence.phase == "alarm" and before != "alarm"  # a long recording does not end its own alarm
        if not self.evidence.level and not raised:
            self._end(clip.time, self.evidence.at_rest())

    def decide(self, decision: Decision) -> None:
        if decision.kind == "baseline":
            self._end(decision.time, Evidence("new"))
        elif decision.kind == "clock":
            self._carry(decision)
        elif self.evidence.phase != "alarm":
            return
        elif decision.kind == "fault":
            ceiling, size = _WORSE * max(decision.peak or 0.0, 1.0), Size(*decision.detail or [])
            self._end(decision.time, self.evidence._replace(phase="known fault", ceiling=ceiling, size=size))
        else:
            phases: dict[DecisionKind, Phase] = {"normal": "calm", "off": "off"}
            self._end(decision.time, Evidence(phases.get(decision.kind, "dismissed")))

    def _carry(self, decision: Decision) -> None:
        time, evidence = decision.time, _timeless(Evidence.load(decision.detail)._replace(worse=Cusum()))
        if evidence.phase != "alarm":
            self._end(time, evidence)
        elif self.evidence.phase != "alarm":
            self.episodes.append(Episode(min(time, decision.since or time), time))
        self.evidence = evidence

    def _end(self, time: float, evidence: Evidence) -> None:
        if self.evidence.phase == "alarm":
            self.episodes[-1].ended_at = time
        self.evidence = evidence


def replay(clips: Iterable[Observation], decisions: Iterable[Decision] = ()) -> Tally:
    """The definition of a section's alarms. Whatever is stored must equal this."""
    tally = Tally()
    events: list[Observation | Decision] = [*clips, *decisions]
    for event in sorted(events, key=lambda event: event.time):
        if isinstance(event, Decision):
            tally.decide(event)
        else:
            tally.observe(event)
    return tally


def _ratio(clip: Observation) -> float | None:
    """Its score over its threshold. A looser threshold flags more clips, but must not raise more alarms."""
    if clip.score is None or clip.threshold is None or clip.status == "learning":
        return None
    return clip.score / max(clip.threshold, 1.0)


def _is_wrong(clip: Observation) -> bool:
    return (_ratio(clip) or 0) > 1 or clip.size.zone == "D"


def _says_something(evidence: Evidence, clip: Observation) -> bool:
    if clip.repeated:  # a stuck recorder must end no alarm
        return _is_wrong(clip)
    return _ratio(clip) is not None or bool(clip.size.zone or (evidence.zone_c and clip.status != "unusable"))


def _pieces(clip: Observation) -> list[Observation]:
    if not clip.pieces or (ratio := _ratio(clip)) is None:
        return [clip]
    most, seconds = math.inf if ratio > 1 else max(clip.threshold or 0, 1.0), clip.seconds / len(clip.pieces)
    return [clip._replace(score=min(piece, most), seconds=seconds) for piece in clip.pieces]


def _weighed(before: Evidence, clip: Observation, gap: float) -> Evidence:
    ratio, zone = _ratio(clip), clip.size.zone
    if before == _REST and (ratio or 0) <= _RAISED and zone not in ("C", "D"):
        return _REST
    ran = max(clip.seconds, gap if before.running else 0.0)

    def after(cusum: Cusum, weight: float, least: float = 0.0) -> Cusum:
        cusum = cusum.after_break(clip.time - before.judged_at)
        return cusum.after(weight, clip.time, gap, max(ran, least), max(clip.seconds, least))

    settled = before.phase in ("new", "off") or (before.phase == "dismissed" and not _is_wrong(clip))
    evidence = before._replace(phase="calm" if settled else before.phase, judged_at=clip.time, running=True)
    if ratio is not None:
        burst = min(before.burst + 1, _BURST + 1) if ratio >= _BLATANT else 0
        recurrence = _RECURS if 0 < burst <= _BURST else _STAYS_AWAY * _clips(min(1.0, ratio), gap)
        drift = before.drift + (min(ratio, _HIGHEST) - _RAISED) * min(gap, _STANDS_FOR) / HOUR
        evidence = evidence._replace(
            dense=after(before.dense, _weight(ratio, gap)),
            sparse=after(before.sparse, recurrence),
            burst=burst,
            drift=_within(drift, 4 / 3 * DRIFT_WARNING),
        )
    if zone or before.zone_c:
        # Records that overlap were not made at those times: they are a route's files that came with no date.
        apart = 1.0 if gap < clip.seconds / 2 else _apart(gap)
        inside = _IN_ZONE + (ALARM - _IN_ZONE) * apart
        outside = _NORMAL - (ALARM + _NORMAL) * apart * bool(zone)  # a record with no zone says little
        evidence = evidence._replace(
            zone_c=_within(before.zone_c + (inside if zone in ("C", "D") else outside), ALARM),
            zone_d=after(before.zone_d, inside if zone == "D" else outside, clip.min_span * (apart == 1)),
        )
    if before.phase == "known fault":
        size = _known_size(before.size, clip)
        weight = _weight(_BLATANT if _has_grown(before.ceiling, size, clip) else 0.0, gap)
        evidence = evidence._replace(worse=after(before.worse, weight), size=size)
    return evidence


def _within(level: float, most: float) -> float:
    return min(most, max(0.0, round(level, 6)))


def _weight(ratio: float, gap: float) -> float:
    """`ratio` is a score over its threshold."""
    share = min(1.0, max(1 - _NEAR, (1 - ratio) / _NEAR))  # a clip near the threshold says less for health
    return (_FLAGGED if ratio > 1 else _NORMAL * share) * _clips(ratio, gap)


def _clips(ratio: float, gap: float) -> float:
    """How many clips one counts for."""
    return 1 + (_ALONE - 1) * _apart(gap) * min(1.0, abs(ratio - 1) / (_BLATANT - 1))


def _apart(gap: float) -> float:
    """From 0 at a minute, where one noise fills several clips, to 1 at a day, where each clip stands alone."""
    return (math.log(min(max(gap, MINUTE), DAY) / MINUTE) / math.log(DAY / MINUTE)) ** 2


def _known_size(size: Size, clip: Observation) -> Size:
    """What was not measured when the fault was confirmed is taken from the first clip that shows it."""
    if not _is_wrong(clip):
        return size
    return size._replace(rms=size.rms or clip.size.rms, velocity=size.velocity or clip.size.velocity)


def _has_grown(ceiling: float, size: Size, clip: Observation) -> bool:
    return _is_wrong(clip) and (
        (_ratio(clip) is not None and (clip.score or 0) > ceiling)
        or clip.size.rms > _STRONGER * size.rms
        or clip.size.velocity > _STRONGER * size.velocity
        or (clip.size.zone == "D" and size.zone != "D")
    )


def _first_sign(evidence: Evidence, min_span: float) -> float | None:
    """If it is enough for an alarm."""
    if evidence.phase == "known fault":
        return evidence.worse.since if evidence.worse.is_enough(min_span) else None
    return evidence.since if any(cusum.is_enough(min_span) for cusum in evidence.sums) else None


def _timeless(evidence: Evidence) -> Evidence:
    """Once an alarm is raised, only the levels matter."""
    dense, sparse, zone_d = (Cusum(cusum.level) for cusum in evidence.sums)
    evidence = evidence._replace(dense=dense, sparse=sparse, zone_d=zone_d, drift=0.0)
    return evidence if evidence.worse.level else evidence._replace(judged_at=0.0, running=False)


def _stopped(evidence: Evidence, gap: float) -> Evidence:
    """A stop ends no alarm, and its hours are no part of the span that one needs."""
    if evidence.phase == "off":
        return _REST
    if evidence.phase not in ("calm", "dismissed"):
        return evidence._replace(running=False)

    def stopped(cusum: Cusum) -> Cusum:
        ran = min(gap, cusum.pace) / 2 if evidence.running else 0.0  # it stopped half-way, say
        level = round(cusum.level + _STOPPED, 6)
        return cusum._replace(level=level, span=cusum.span + ran) if level > 0 else Cusum()

    dense, sparse, zone_d = map(stopped, evidence.sums)
    evidence = evidence._replace(dense=dense, sparse=sparse, zone_d=zone_d, burst=0, running=False)
    return evidence if evidence.level else evidence.at_rest(evidence.phase)
