"""How a period went: its alarms, what people made of them, the failures that were missed, and what was watched."""

from collections.abc import Callable
from datetime import datetime, timedelta
from statistics import mean, median

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session, selectinload

from app.db.base import now
from app.db.tables.diagnosis import Severity
from app.db.tables.monitoring import Alarm, AlarmVerdict, Score
from app.db.tables.plant import Machine, Section
from app.db.tables.work import Failure
from app.work import coverage
from models.errors import Refusal

WEEK = timedelta(days=7)
BEFORE_FAILURE = timedelta(days=14)


class ReportedAlarm(BaseModel):
    id: int
    machine: str
    section: str
    raised_at: datetime
    severity: Severity | None
    resolved: bool
    verdict: AlarmVerdict | None
    cause: str | None
    work_order: str | None
    acknowledge_seconds: float | None = Field(description="Until somebody acknowledged or resolved it")
    warning_seconds: float | None = Field(description="If confirmed: until the last clip that had the fault's sound")


class ScoresBefore(BaseModel):
    section: str
    scored: int
    flagged: int
    highest: float | None


class MissedFailure(BaseModel):
    id: int
    machine: str
    failed_at: datetime
    cause: str | None
    by: str
    since: datetime = Field(description="From when its `sections` count scores: 14 days before")
    sections: list[ScoresBefore]


class Watched(BaseModel):
    machine: str
    section: str
    share: float = Field(description="Of the period, in which its clips came and were judged")
    seconds: float


class Report(BaseModel):
    since: datetime
    until: datetime
    raised: int
    confirmed: int = Field(description="Of those raised: resolved as a fault")
    false: int = Field(description="Resolved as normal sound, or as the machine being switched off")
    open: int
    missed: int
    acknowledge_seconds: float | None = Field(description="The median")
    warning_seconds: float | None = Field(description="The median")
    watched: float | None = Field(description="The mean share")
    alarms: list[ReportedAlarm]
    failures: list[MissedFailure]
    sections: list[Watched] = Field(description="The least watched first")


def of(
    db: Session, since: datetime | None, until: datetime | None, covers: Callable[[Machine], bool] = lambda _: True
) -> Report:
    """With no `until` it has no end, since a recorder's clock may be a little ahead."""
    end = until or now()
    start = since or end - min(WEEK, end - datetime.min.replace(tzinfo=end.tzinfo))
    if start > end:
        raise Refusal("The period ends before it begins. Choose a later end.")

    def within(time: InstrumentedAttribute[datetime]) -> ColumnElement[bool]:
        return (time >= start) & (time < until) if until else time >= start

    sections = [section for section in db.scalars(select(Section)) if covers(section.machine)]
    raised = select(Alarm).where(within(Alarm.raised_at)).options(selectinload(Alarm.diagnosis))
    alarms = [_alarm(db, a) for a in db.scalars(raised.order_by(Alarm.raised_at)).all() if covers(a.section.machine)]
    failures = db.scalars(select(Failure).where(within(Failure.failed_at)).order_by(Failure.failed_at)).all()
    missed = [described(db, failure) for failure in failures if covers(failure.machine)]
    watched = [_watched(db, section, start, max(start, min(end, now()))) for section in sections]
    return Report(
        since=start,
        until=end,
        raised=len(alarms),
        confirmed=sum(alarm.verdict == "fault" for alarm in alarms),
        false=sum(alarm.verdict in ("normal", "off") for alarm in alarms),
        open=sum(not alarm.resolved for alarm in alarms),
        missed=len(missed),
        acknowledge_seconds=_median([alarm.acknowledge_seconds for alarm in alarms]),
        warning_seconds=_median([alarm.warning_seconds for alarm in alarms]),
        watched=mean(section.share for section in watched) if watched else None,
        alarms=alarms,
        failures=missed,
        sections=sorted(watched, key=lambda section: (section.share, section.machine, section.section)),
    )


def _median(values: list[float | None]) -> float | None:
    return median(known) if (known := [value for value in values if value is not None]) else None


def _watched(db: Session, section: Section, since: datetime, until: datetime) -> Watched:
    share = coverage.share(db, section, since, until)
    seconds = share * (until - since).total_seconds()
    return Watched(machine=section.machine.name, section=section.name, share=share, seconds=seconds)


def _alarm(db: Session, alarm: Alarm) -> ReportedAlarm:
    """People's time counts from when Stethos knew, which for late clips is after `raised_at`."""
    answered = min(filter(None, (alarm.acknowledged_at, alarm.resolved_at)), default=None)
    return ReportedAlarm(
        id=alarm.id,
        machine=alarm.section.machine.name,
        section=alarm.section.name,
        raised_at=alarm.raised_at,
        severity=alarm.diagnosis and alarm.diagnosis.severity,
        resolved=bool(alarm.resolved_at),
        verdict=alarm.verdict,
        cause=alarm.cause,
        work_order=alarm.work_order,
        acknowledge_seconds=(answered - alarm.created_at).total_seconds() if answered else None,
        warning_seconds=_warning(db, alarm).total_seconds() if alarm.verdict == "fault" else None,
    )


def _warning(db: Session, alarm: Alarm) -> timedelta:
    """Confirming a fault ends its alarm, and the machine may run on with it until it is repaired."""
    time, ended = Score.recorded_at, alarm.ended_at or alarm.raised_at
    own = select(time).where(Score.section_id == alarm.section_id, ~Score.trial, time >= alarm.raised_at).limit(1)
    # By the state, since a fault may come and go, and a record with only a zone is never `normal`.
    is_over = func.coalesce(Score.tally[0].as_string(), "calm").not_in(["alarm", "known fault"])
    if healthy := db.scalar(own.where(time > ended, is_over).order_by(time)):
        own = own.where(time < healthy)
    return (db.scalar(own.where(Score.flagged).order_by(time.desc())) or alarm.raised_at) - alarm.raised_at


def described(db: Session, failure: Failure) -> MissedFailure:
    since = failure.failed_at - BEFORE_FAILURE
    before = (Score.section_id == Section.id) & Score.recorded_at.between(since, failure.failed_at) & ~Score.trial
    judged = Score.score.is_not(None) | Score.zone.is_not(None)
    figures = func.count(case((judged, 1))), func.count(case((Score.flagged, 1))), func.max(Score.score)
    query = select(Section.name, *figures).where(Section.machine_id == failure.machine_id).outerjoin(Score, before)
    rows = db.execute(query.group_by(Section.id, Section.name).order_by(Section.id))
    return MissedFailure(
        id=failure.id,
        machine=failure.machine.name,
        failed_at=failure.failed_at,
        cause=failure.cause,
        by=failure.by,
        since=since,
        sections=[ScoresBefore(**dict(zip(ScoresBefore.model_fields, row, strict=True))) for row in rows],
    )
