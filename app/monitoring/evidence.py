"""From scores and people's decisions to alarms, as a pure function. Times are POSIX seconds.

Two CUSUM tests run side by side. `dense` weighs a machine that has half its clips flagged against one that has a tenth;
`sparse` detects a blatant sound that keeps coming back. docs/alarms.md gives the reasons and the measurements.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from app.db.tables.monitoring import DecisionKind
from models.types import Status

ALARM = 14.0
WARNING = ALARM / 2

_FLAGGED, _NORMAL = math.log(0.5 / 0.1), math.log(0.5 / 0.9)
_NEAR = 2 / 3  # of the way from the threshold to typical sound, a normal clip counts in full
_STOPPED = -0.15  # or the noises in the hall of a machine that stands for a weekend would add up to an alarm
_BLATANT = 2.0  # times the threshold
_RECURS, _STAYS_AWAY = 1.6, -0.2  # they balance at one blatant clip in nine
_BURST = 2  # blatant clips in a row that count as recurring; more are one noise, or for `dense` to find
_ALONE = WARNING / _FLAGGED + 0.01  # how many clips one stands for, if it is clear and the first for a day
_WORSE = 2.0  # times its alarm's peak, at which a known fault is news again
_MINUTE, _HOUR, _DAY, _YEAR = 60.0, 3_600.0, 86_400.0, 31_536_000.0

# `dismissed`: resolved with no verdict, and not heard to be normal since. `new`: no clip since a new baseline.
Phase = Literal["calm", "alarm", "known fault", "dismissed", "new"]


class Observation(NamedTuple):
    time: float
    status: Status
    score: float | None = None
    threshold: float | None = 1.0
    seconds: float = 0.0
    pieces: Sequence[float] | None = None  # of a long recording
    min_span: float = 300.0  # seconds


class Decision(NamedTuple):
    time: float  # it follows the clips of the same time
    kind: DecisionKind
    peak: float | None = None


class Cusum(NamedTuple):
    level: float = 0.0
    since: float = 0.0  # the first sign
    span: float = 0.0  # seconds for which the machine has run since then
    pace: float = 0.0  # the gap before the first sign

    def after(self, weight: float, time: float, gap: float, ran: float, seconds: float) -> "Cusum":
        level = min(ALARM, round(self.level + weight, 6))
        if level <= 0:
            return Cusum()
        return Cusum(level, self.since, self.span + ran, self.pace) if self.since else Cusum(level, time, seconds, gap)

    def after_break(self, seconds: float) -> "Cusum":
        """An isolated flag before a long stop is no first sign of what comes after it."""
        return Cusum(self.level) if self.level < WARNING / 2 and seconds > max(_HOUR, 10 * self.pace) else self


class Evidence(NamedTuple):
    """All that the past has to say about the next clip. It soon forgets, so a replay soon meets what was stored."""

    phase: Phase = "calm"
    dense: Cusum = Cusum()
    sparse: Cusum = Cusum()
    worse: Cusum = Cusum()  # `dense`, with `ceiling` for a threshold
    ceiling: float = 0.0  # of a known fault
    burst: int = 0
    judged_at: float = 0.0
    running: bool = False

    @classmethod
    def load(cls, stored: list[Any] | None) -> "Evidence":
        return cls(stored[0], Cusum(*stored[1]), Cusum(*stored[2]), Cusum(*stored[3]), *stored[4:]) if stored else cls()

    def dump(self) -> list[Any] | None:
        return None if self == _REST else [list(part) if isinstance(part, Cusum) else part for part in self]

    @property
    def level(self) -> float:
        return max(self.dense.level, self.sparse.level)

    @property
    def since(self) -> float | None:
        """The first sign of what has reached a warning."""
        return min((c.since for c in (self.dense, self.sparse) if c.level >= WARNING and c.since), default=None)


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
        if clip.score is None or clip.threshold is None or clip.status in ("off", "learning"):
            self.evidence = _unjudged(self.evidence, clip.status, gap)
            return
        limit = max(clip.threshold, 1.0)  # a looser threshold flags more clips, but must not raise more alarms
        scores = [min(piece, limit) if clip.score <= limit else piece for piece in clip.pieces or [clip.score]]
        seconds = clip.seconds / len(scores)
        for score in scores:
            self.evidence = _weighed(self.evidence, score, limit, clip.time, gap, seconds)
            if self.evidence.phase != "alarm" and (since := _first_sign(self.evidence, clip.min_span)):
                self.episodes.append(Episode(since, clip.time))
                self.evidence = self.evidence._replace(phase="alarm", worse=Cusum(), ceiling=0.0)
            gap = seconds
        if self.evidence.phase in ("alarm", "known fault"):
            self.evidence = _timeless(self.evidence)
        raised = self.evidence.phase == "alarm" and before != "alarm"  # a long recording does not end its own alarm
        if not self.evidence.level and not raised:
            self._end(clip.time, _REST)

    def decide(self, decision: Decision) -> None:
        if decision.kind == "baseline":
            self._end(decision.time, Evidence("new"))
        elif self.evidence.phase != "alarm":
            return
        elif decision.kind == "fault":
            ceiling = _WORSE * max(decision.peak or 0.0, 1.0)
            self._end(decision.time, self.evidence._replace(phase="known fault", ceiling=ceiling))
        else:
            self._end(decision.time, _REST if decision.kind in ("normal", "off") else Evidence("dismissed"))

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


def _weighed(evidence: Evidence, score: float, limit: float, time: float, gap: float, seconds: float) -> Evidence:
    if score <= limit and evidence == _REST:
        return _REST
    ran = max(seconds, gap if evidence.running else 0.0)

    def after(cusum: Cusum, weight: float) -> Cusum:
        return cusum.after_break(time - evidence.judged_at).after(weight, time, gap, ran, seconds)

    burst = min(evidence.burst + 1, _BURST + 1) if score >= _BLATANT * limit else 0
    recurrence = _RECURS if 0 < burst <= _BURST else _STAYS_AWAY * _clips(min(1.0, score / limit), gap)
    known = evidence.phase == "known fault"
    return Evidence(
        "calm" if evidence.phase == "new" or (evidence.phase == "dismissed" and score <= limit) else evidence.phase,
        after(evidence.dense, _weight(score / limit, gap)),
        after(evidence.sparse, recurrence),
        after(evidence.worse, _weight(score / evidence.ceiling, gap)) if known else Cusum(),
        evidence.ceiling,
        burst,
        time,
        running=True,
    )


def _weight(ratio: float, gap: float) -> float:
    """`ratio` is a score over its threshold."""
    share = min(1.0, max(1 - _NEAR, (1 - ratio) / _NEAR))  # a clip near the threshold says less for health
    return (_FLAGGED if ratio > 1 else _NORMAL * share) * _clips(ratio, gap)


def _clips(ratio: float, gap: float) -> float:
    """How many clips one counts for. A minute apart, one noise fills several, so none counts for more than one."""
    apart = math.log(min(max(gap, _MINUTE), _DAY) / _MINUTE) / math.log(_DAY / _MINUTE)
    return 1 + (_ALONE - 1) * apart**2 * min(1.0, abs(ratio - 1) / (_BLATANT - 1))


def _first_sign(evidence: Evidence, min_span: float) -> float | None:
    """If it is enough for an alarm."""
    if evidence.phase == "known fault":
        return evidence.worse.since if _enough(evidence.worse, min_span) else None
    return evidence.since if _enough(evidence.dense, min_span) or _enough(evidence.sparse, min_span) else None


def _enough(cusum: Cusum, min_span: float) -> bool:
    return cusum.level == ALARM and cusum.span >= min_span


def _timeless(evidence: Evidence) -> Evidence:
    """Once an alarm is raised, only the levels matter."""
    evidence = evidence._replace(dense=Cusum(evidence.dense.level), sparse=Cusum(evidence.sparse.level))
    return evidence if evidence.worse.level else evidence._replace(judged_at=0.0, running=False)


def _unjudged(evidence: Evidence, status: Status, gap: float) -> Evidence:
    """A stop ends no alarm, and its hours are no part of the span that one needs."""
    if evidence.phase == "new" and status == "learning":
        return _REST
    if status != "off" or evidence.phase not in ("calm", "dismissed"):
        return evidence._replace(running=False) if status == "off" else evidence

    def stopped(cusum: Cusum) -> Cusum:
        ran = min(gap, cusum.pace) / 2 if evidence.running else 0.0  # it stopped half-way, say
        level = round(cusum.level + _STOPPED, 6)
        return cusum._replace(level=level, span=cusum.span + ran) if level > 0 else Cusum()

    dense, sparse = stopped(evidence.dense), stopped(evidence.sparse)
    if not dense.level and not sparse.level:
        return Evidence(evidence.phase)
    return evidence._replace(dense=dense, sparse=sparse, burst=0, running=False)
