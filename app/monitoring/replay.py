"""Keeps what is stored equal to `evidence.replay` of a section's scores and decisions, without replaying them all.

Each score stores the evidence as it stood after it. A change is replayed from the score before it, and only until the
evidence is again what was stored.
"""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import Row, bindparam, select, update
from sqlalchemy.orm import Session, lazyload

from app.db.base import Instant, instant
from app.db.tables import monitoring as tables
from app.db.tables.monitoring import Score
from app.db.tables.plant import Section
from app.monitoring import episodes
from app.monitoring.evidence import Decision, Evidence, Observation, Size

_Place = tuple[datetime, int]  # a score's time and id, which give their order
LAST_ID = 2**63 - 1
_MOST_FLAGGED = 10_000

_scores = Score.__table__.c
_COUNTED = select(
    *_scores["id", "recorded_at", "status", "score", "threshold", "seconds", "pieces", "min_alarm_minutes", "tally"],
    *_scores["rms", "velocity", "zone", "repeated"],
).where(_scores.section_id == bindparam("section"), ~_scores.misdated, ~_scores.trial)
_time, _id = bindparam("time", type_=Instant), bindparam("id", type_=_scores.id.type)
_BEFORE = (
    _COUNTED.where(_scores.recorded_at <= _time, (_scores.recorded_at < _time) | (_scores.id < _id))
    .order_by(_scores.recorded_at.desc(), _scores.id.desc())
    .limit(bindparam("count"))
)
_FROM = (
    _COUNTED.where(_scores.recorded_at >= _time, (_scores.recorded_at > _time) | (_scores.id >= _id))
    .order_by(_scores.recorded_at, _scores.id)
    .limit(bindparam("count"))
)
_STORE = (
    update(Score).where(_scores.id == bindparam("score_id")).values(tally=bindparam("new", type_=_scores.tally.type))
)
_DECISIONS = (
    select(tables.Decision)
    .where(tables.Decision.section_id == bindparam("section"))
    .order_by(tables.Decision.at, tables.Decision.id)
)
_ALONE = [lazyload(tables.Alarm.section)]  # its section is at hand, and would be read again


def observation(score: Score | Row[Any], minutes: float) -> Observation:
    """`minutes` is the span that an alarm needs, for a score that does not say."""
    time = score.recorded_at.timestamp()
    min_span = 60 * (minutes if score.min_alarm_minutes is None else score.min_alarm_minutes)
    verdict = score.status, score.score, score.threshold, score.seconds or 0.0, score.pieces
    size = Size(score.rms or 0.0, score.velocity or 0.0, score.zone)
    return Observation(time, *verdict, min_span, size, bool(score.repeated))


def decision(row: tables.Decision) -> Decision:
    return Decision(row.at.timestamp(), row.kind, row.peak, row.detail, row.since.timestamp() if row.since else None)


def before(db: Session, section: Section, place: _Place, count: int = 1) -> list[Row[Any]]:
    """The scores that count, from the last before a place backwards."""
    values = {"section": section.id, "time": place[0], "id": place[1], "count": count}
    return list(db.connection().execute(_BEFORE, values))


def flagged_in(db: Session, alarm: tables.Alarm) -> list[Observation]:
    """Oldest first; of a very long alarm, the latest."""
    own = select(*_COUNTED.selected_columns).where(tables.its_scores(alarm))
    rows = db.execute(own.order_by(_scores.recorded_at.desc()).limit(_MOST_FLAGGED)).all()
    return [observation(row, 0) for row in reversed(rows)]


def append(db: Session, score: Score) -> None:
    """For a score that is later than all others and every decision. Outside an alarm it needs no query."""
    section = score.section
    with db.no_autoflush:  # or the score and its section would be written twice
        sounding = [db.get_one(tables.Alarm, section.alarm_id, options=_ALONE)] if section.alarm_id else []
    previous = section.recent[-1][0] if section.recent else None
    tally = episodes.resumed(Evidence.load(section.tally), previous, sounding)
    tally.observe(observation(score, section.min_alarm_minutes))
    score.tally = section.tally = tally.evidence.dump()
    section.counted_to = score.recorded_at
    episodes.store(db, section, tally.episodes, sounding)
    if sounding and score.flagged:
        episodes.raise_peak(db, sounding[0], score)


def recompute(db: Session, section: Section, place: _Place, to_the_end: bool = False) -> int | None:
    """After a score or a decision at this place has come or gone. Gives the id of the score before it."""
    db.flush()
    start = next(iter(before(db, section, place)), None)
    since = start.recorded_at.timestamp() if start else None
    evidence = Evidence.load(start.tally if start else None)
    decided = db.scalars(_DECISIONS, {"section": section.id}).all() if section.decided_to else []
    waiting = [d for d in decided if not start or d.at >= start.recorded_at]
    alarms = episodes.stored_from(db, section, start.recorded_at if start else None, evidence.phase == "alarm")
    tally, changes, met = episodes.resumed(evidence, since, alarms), [], None

    def decide(until: float) -> None:
        while waiting and waiting[0].at.timestamp() < until:
            tally.decide(decision(waiting.pop(0)))

    for row in _from(db, section, place):
        decide((clip := observation(row, section.min_alarm_minutes)).time)
        tally.observe(clip)
        if tally.evidence != Evidence.load(row.tally):
            changes.append({"score_id": row.id, "new": tally.evidence.dump()})
        elif row.id != place[1] and not to_the_end:
            met = row.recorded_at
            break
    if changes:
        db.connection().execute(_STORE, changes)
    if met:
        alarms = episodes.joined(tally, met, alarms)
    else:
        decide(math.inf)
        section.tally = tally.evidence.dump()
        section.counted_to = None if tally.previous is None else instant(tally.previous)
    episodes.store(db, section, tally.episodes, alarms, [d for d in decided if d.kind == "deleted"])
    return start.id if start else None


def _from(db: Session, section: Section, place: _Place) -> Iterator[Row[Any]]:
    count = 16
    while True:
        values = {"section": section.id, "time": place[0], "id": place[1], "count": count}
        yield from (rows := db.connection().execute(_FROM, values).all())
        if len(rows) < count:
            return
        place, count = (rows[-1].recorded_at, rows[-1].id + 1), min(4 * count, 4_096)
