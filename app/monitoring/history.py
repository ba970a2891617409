"""A section's scores over time, cut down to what a plot can show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, case, func, select, type_coerce
from sqlalchemy.orm import Session

from app.db.base import EPOCH, MICROSECOND
from app.db.tables.learning import Model
from app.db.tables.monitoring import Score
from app.db.tables.plant import Clip, Section
from app.learning.served import Served
from app.service import Service
from models.scoring.thresholds import threshold
from models.sound.vibration.indicators import Figure
from models.types import Status

PREVIEWED_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)

_PREVIEWED_SCORES = 10_000
_NAMING_SCORES = 50
_PAGE = 5_000


def _counted(section: Section) -> ColumnElement[bool]:
    return (Score.section_id == section.id) & ~Score.trial


@dataclass(frozen=True)
class Span:
    section: Section
    since: datetime
    until: datetime

    @classmethod
    def of(cls, db: Session, section: Section, since: datetime | None, until: datetime | None) -> "Span":
        """An open end reaches to the first or the last score."""
        own = _counted(section)
        since = since or db.scalar(select(func.min(Score.recorded_at)).where(own)) or EPOCH
        return cls(
            section, since, max(since, until or db.scalar(select(func.max(Score.recorded_at)).where(own)) or EPOCH)
        )

    @property
    def scores(self) -> ColumnElement[bool]:
        return _counted(self.section) & Score.recorded_at.between(self.since, self.until)

    def bucket(self, buckets: int) -> ColumnElement[int]:
        width = (self.until - self.since) // MICROSECOND // buckets + 1
        return (type_coerce(Score.recorded_at, BigInteger) - (self.since - EPOCH) // MICROSECOND) // width


@dataclass(frozen=True)
class Bucket:
    """The scores of one stretch of time. The highest stands for them, so that no spike is lost."""

    start: datetime
    end: datetime
    clips: int
    anomalous: int
    off: int
    unusable: int
    # Of the highest:
    score_id: int
    peak_at: datetime
    score: float | None
    threshold: float | None
    model_id: int | None
    version: int | None  # its model's number, which refits keep
    drift: list[float] | None  # each band against the nearest normal clip, in dB


def buckets(db: Session, span: Span, count: int) -> list[Bucket]:
    counts = {status: func.count(case((Score.status == status, 1))) for status in ("anomalous", "off", "unusable")}
    groups = (
        select(
            span.bucket(count).label("bucket"),
            func.min(Score.recorded_at).label("start"),
            func.max(Score.recorded_at).label("end"),
            func.max(Score.score).label("top"),
            func.count().label("clips"),
            *(total.label(status) for status, total in counts.items()),
        )
        .where(span.scores)
        .group_by("bucket")
        .subquery()
    )
    within = _counted(span.section) & Score.recorded_at.between(groups.c.start, groups.c.end)
    peak = select(Score.id).where(within, Score.score.is_not_distinct_from(groups.c.top)).order_by(Score.recorded_at)
    stretches = select(*groups.c["start", "end", "clips", *counts], peak.limit(1).scalar_subquery())
    found: list[Any] = list(db.execute(stretches.order_by(groups.c.bucket)))
    details = (
        select(Score.id, Score.recorded_at, Score.score, Score.threshold, Score.model_id, Model.number)
        .add_columns(Score.explanation)
        .outerjoin(Model, Model.id == Score.model_id)
        .where(Score.id.in_([row[-1] for row in found]))
    )
    peaks = {id: (*figures, (explanation or {}).get("drift")) for id, *figures, explanation in db.execute(details)}
    return [Bucket(*row, *peaks[row[-1]]) for row in found if row[-1] in peaks]  # one may be deleted meanwhile


@dataclass(frozen=True)
class IndicatorBucket:
    start: datetime
    end: datetime
    clips: int
    score_id: int  # of the one that came last
    values: list[float | None]  # each channel's highest


@dataclass(frozen=True)
class IndicatorHistory:
    names: list[str]  # of the channels
    buckets: list[IndicatorBucket]


def indicators(db: Session, span: Span, count: int, figure: Figure) -> IndicatorHistory:
    names = axis_names(db, span)
    highest = [func.max(Score.indicators[place, figure].as_float()) for place in range(len(names))]
    times = func.min(Score.recorded_at), func.max(Score.recorded_at)
    query = select(span.bucket(count).label("bucket"), *times, func.count(), func.max(Score.id), *highest)
    found = db.execute(query.where(span.scores, Score.indicators.is_not(None)).group_by("bucket").order_by("bucket"))
    return IndicatorHistory(names, [IndicatorBucket(*row[1:5], list(row[5:])) for row in found])  # type: ignore[call-arg]


def axis_names(db: Session, span: Span) -> list[str]:
    """Of the record with the most axes among the latest. Empty for a microphone."""
    newest = select(Score.indicators).where(span.scores).order_by(Score.recorded_at.desc()).limit(_NAMING_SCORES)
    return [axis["name"] for axis in max((axes or [] for axes in db.scalars(newest)), key=len, default=[])]


def latest(db: Session, span: Span, count: int, status: Status | None) -> Sequence[Score]:
    """By the time of recording, so that a backlog which arrives late hides nothing newer."""
    query = select(Score).where(span.scores, *_having(status))
    return db.scalars(query.order_by(Score.recorded_at.desc(), Score.id.desc()).limit(count)).all()


def _having(status: Status | None) -> list[Any]:
    """A record in zone D is flagged, whatever a model says of it."""
    return [] if not status else [Score.flagged if status == "anomalous" else Score.status == status]


def highest(db: Session, span: Span) -> Score | None:
    best = select(Score.id).where(span.scores).order_by(Score.score.desc().nulls_last()).limit(1)
    return db.get(Score, id) if (id := db.scalar(best)) else None


def rows(service: Service, span: Span, status: Status | None = None) -> Iterator[Any]:
    """Every score in time order. Short reads leave the database free while a slow client downloads."""
    columns = Score.__table__.c["recorded_at", "id", "status", "score", "threshold", "domain", "model_id", "reason"]
    query = select(*columns, Clip.name, Score.zone, Score.indicators).outerjoin(Clip, Clip.id == Score.clip_id)
    query = query.where(*_having(status)).order_by(Score.recorded_at, Score.id).limit(_PAGE)
    id = 0
    while True:
        with service.db.read() as db:
            page = query.where(span.scores, (Score.recorded_at > span.since) | (Score.id > id))
            found = db.connection().execute(page).all()
        if not found:
            return
        yield found
        # With two lower bounds, SQLite would start each page from the first.
        span, id = replace(span, since=found[-1].recorded_at), found[-1].id


@dataclass(frozen=True)
class Preview:
    false_alarm_rate: float
    threshold: float
    flagged: int  # of the latest scores
    scores: int


def previews(db: Session, section: Section, served: Served) -> list[Preview]:
    """What other false-alarm rates would have made of the latest scores."""
    latest = select(Score.score).where(_counted(section), Score.status.in_(["normal", "anomalous"]))
    scores = [score or 0.0 for score in db.scalars(latest.order_by(Score.recorded_at.desc()).limit(_PREVIEWED_SCORES))]
    rates = sorted({*PREVIEWED_RATES, section.false_alarm_rate})
    thresholds = {rate: threshold(served.entry, rate, served.model.artifacts) for rate in rates}
    return [
        Preview(rate, limit, sum(score > limit for score in scores), len(scores)) for rate, limit in thresholds.items()
    ]
