"""How strong an alarm's fault is, was and is becoming: from its scores, and of vibration from its velocity too."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import BigInteger, ColumnElement, Row, case, func, select, type_coerce
from sqlalchemy.orm import Session

from app.db.base import EPOCH, MICROSECOND
from app.db.tables.monitoring import Alarm, Score, its_scores
from models.diagnosis.trend import ENOUGH_POINTS, SUSTAINED, Trend, grade, highest, zone_grade

_HOUR = timedelta(hours=1)
_PRESENT = _HOUR  # before the newest score; an older one is not the present level
_LATEST = 2_000  # scores that a grade is taken from at a time
_TREND_SPAN, _TREND_POINTS = timedelta(days=14), 256

# A threshold that is looser than the default one flags more clips, but makes no fault worse.
_MULTIPLE = (Score.score / case((Score.threshold > 1, Score.threshold), else_=1.0)).label("multiple")
_LEVELS = select(Score.recorded_at, _MULTIPLE, Score.velocity).order_by(Score.recorded_at.desc())
_HEARD = (Score.status != "off") & (Score.score.is_not(None) | Score.zone.is_not(None))

Unheard = Literal["off", "unusable", "silent"]


class Level(BaseModel):
    at: datetime = Field(description="Of the last clip that it rests on")
    times_threshold: float | None = Field(description="Null where no model judged the clips")
    velocity: float | None = Field(description="Of vibration: the highest axis's, in mm/s RMS")

    def is_near(self, other: "Level", factor: float) -> bool:
        pairs = (self.times_threshold, other.times_threshold, 1.0), (self.velocity, other.velocity, 0.01)
        sizes = ((max(ours or 0, least), max(theirs or 0, least)) for ours, theirs, least in pairs)
        return all(max(both) < factor * min(both) for both in sizes)


def present(db: Session, alarm: Alarm) -> tuple[Level | None, Unheard | None]:
    """When its machine was last heard, flagged or not; and why that is not now."""
    rows = db.execute(_LEVELS.where(_since(alarm), _HEARD).limit(SUSTAINED)).all()
    rows = [row for row in rows if rows[0].recorded_at - row.recorded_at <= _PRESENT]
    level = _level(rows, np.median) if rows else None
    if alarm.section.silent:
        return level, "silent"
    newest = select(Score.status, _HEARD).where(_since(alarm)).order_by(Score.recorded_at.desc()).limit(1)
    status, heard = db.execute(newest).first() or (None, True)
    return level, None if heard or status == "learning" else "off" if status == "off" else "unusable"


def worst(db: Session, alarm: Alarm) -> Level:
    if not (rows := db.execute(_LEVELS.where(its_scores(alarm)).limit(_LATEST)).all()):
        return Level(at=alarm.raised_at, times_threshold=max(1.0, alarm.peak), velocity=None)
    hours = np.array([(row.recorded_at - alarm.raised_at) / _HOUR for row in rows])
    return _level(rows, lambda values: highest(hours, values))


def severity(alarm: Alarm, level: Level) -> int:
    limits = alarm.section.limits
    return max(grade(level.times_threshold or 0), zone_grade((level.velocity or 0) / limits.edges[2]) if limits else 0)


def trend(db: Session, alarm: Alarm) -> Trend:
    """Of an open alarm's clips, flagged or not. Where the velocity moves, that is what a person measures too."""
    among = its_scores(alarm) if alarm.ended_at else _since(alarm) & _HEARD
    latest = db.scalars(select(Score.recorded_at).where(among).order_by(Score.recorded_at.desc()).limit(ENOUGH_POINTS))
    if not (times := latest.all()):
        return Trend()
    first = min(times[-1], max(alarm.evidence_since, times[0] - _TREND_SPAN))
    since = type_coerce(Score.recorded_at, BigInteger) - (first - EPOCH) // MICROSECOND
    place = (since // ((times[0] - first) // MICROSECOND // _TREND_POINTS + 1)).label("place")
    means = select(*map(func.avg, (since, _MULTIPLE, Score.velocity, Score.rms)), place)
    rows = db.execute(means.where(among, Score.recorded_at >= first).group_by("place").order_by("place")).all()
    micros, multiples, velocities, loudness, _ = np.array(rows, float).T

    def trend_of(values: np.ndarray) -> Trend:
        return Trend.of(micros[known := ~np.isnan(values)] / (_HOUR / MICROSECOND), values[known])

    trends = [trend_of(velocities / limits.edges[2])] if (limits := alarm.section.limits) else []
    trends.append(trend_of(multiples))
    # A score levels off once a fault is all that is heard, while the sound still grows.
    if trend_of(loudness / np.nanmin(loudness, initial=np.inf)).direction == "rising":
        trends.append(Trend("rising"))
    return min(trends, key=lambda one: ["rising", "falling", "steady", None].index(one.direction))


def _since(alarm: Alarm) -> ColumnElement[bool]:
    counted = (Score.section_id == alarm.section_id) & ~Score.trial & ~Score.misdated
    return counted & (Score.recorded_at >= alarm.evidence_since)


def _level(rows: Sequence[Row[datetime, float | None, float | None]], summary: Callable[[np.ndarray], float]) -> Level:
    """`rows` begin with the newest."""
    _, *columns = ([value for value in column if value is not None] for column in zip(*rows, strict=True))
    multiple, velocity = (round(float(summary(np.array(column))), 2) if column else None for column in columns)
    return Level(at=rows[0].recorded_at, times_threshold=multiple, velocity=velocity)
