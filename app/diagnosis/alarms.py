"""Keeping each alarm's diagnosis up with its scores, and announcing when it gets worse."""

import time
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.base import now
from app.db.tables.diagnosis import SEVERITIES, AlarmDiagnosis
from app.db.tables.monitoring import Alarm, Score
from app.db.tables.plant import Section
from app.diagnosis import sources
from app.diagnosis.assessment import assess, is_outdated, may_have_news
from app.errors import NotFound
from app.notify import events
from app.service import Service

_TIME_SLICE = 1.0  # seconds, after which new alarms are looked for again
_PAUSE, _LONGEST_PAUSE = 0.05, timedelta(minutes=1)  # between two refreshes of an alarm, as a share of its age

_NEWEST = select(func.max(Score.id)).where(Score.section_id == Alarm.section_id).scalar_subquery()


def keep_current(service: Service) -> None:
    """The periodic task. Alarms that have no diagnosis come first."""
    kept, sounding = AlarmDiagnosis, Alarm.ended_at.is_(None)
    due = select(Alarm.id, kept.created_at, kept.updated_at).outerjoin(kept, kept.alarm_id == Alarm.id)
    fell_silent = Section.silent & kept.basis["unheard"].as_string().is_(None)
    due = due.join(Alarm.section).where(
        kept.id.is_(None)
        | (kept.final == sounding)  # it has ended, or was reopened
        | (sounding & ((kept.last_score_id < _NEWEST) | (kept.announced != kept.severity) | fell_silent))
    )
    with service.db.read() as db:
        rows = db.execute(due.order_by(kept.updated_at.nulls_first(), Alarm.id.desc())).all()
    deadline, failure = time.monotonic() + _TIME_SLICE, None
    for alarm_id, first, last in rows:
        if time.monotonic() < deadline and (not last or now() - last >= min(_LONGEST_PAUSE, _PAUSE * (last - first))):
            try:
                refresh(service, alarm_id, only_news=True)
            except Exception as error:  # one alarm must not hold up the others
                failure, deadline = error, time.monotonic() + _TIME_SLICE
    if failure:
        raise failure


def current(service: Service, db: Session, alarm_id: int) -> tuple[Alarm, AlarmDiagnosis]:
    """`db` must have read nothing yet, or it would not see what is written here."""
    refresh(service, alarm_id)
    alarm = lookup.by_id(db, Alarm, alarm_id)
    if not alarm.diagnosis:
        raise NotFound(f"Alarm {alarm_id} has only just been raised. Ask again.")
    return alarm, alarm.diagnosis


def refresh(service: Service, alarm_id: int, only_news: bool = False) -> None:
    """Bring one up to date, if it is not. The analysis runs outside the transaction, so it holds up no upload."""
    started = now()
    with service.db.read() as db:
        if not (alarm := db.get(Alarm, alarm_id)):
            return
        if only_news and not _has_unannounced_rise(alarm) and not may_have_news(db, alarm):
            return
        newest = db.scalar(select(_NEWEST).select_from(Alarm).where(Alarm.id == alarm_id)) or 0
        facts = assess(service, db, alarm) if is_outdated(db, alarm) else {}
        seen = alarm.diagnosis and alarm.diagnosis.last_score_id >= newest
        if not facts and (alarm.ended_at or (seen and not _has_unannounced_rise(alarm))):
            return
    with service.db.write() as db:
        if not (alarm := db.get(Alarm, alarm_id)) or ((kept := alarm.diagnosis) and kept.updated_at > started):
            return  # it was deleted, or another process has seen more
        row = kept or AlarmDiagnosis(alarm_id=alarm_id, announced=facts["severity"], severity=facts["severity"])
        severity = max(row.severity, facts.get("severity", row.severity), key=SEVERITIES.index)
        for name, value in (facts | {"severity": severity, "last_score_id": newest, "updated_at": started}).items():
            setattr(row, name, value)
        db.add(row)
        if "signature" in facts:
            sources.regroup(db, alarm.section.machine)
        if not kept:
            events.diagnosed(db, alarm, row)
        elif _has_unannounced_rise(alarm):
            if not alarm.ended_at and _is_announced(alarm):
                events.worsened(db, alarm, row)
            row.announced = row.severity


def _is_announced(alarm: Alarm) -> bool:
    """If it is not yet, its first event will carry its severity."""
    return f"alarm:{alarm.id}" in alarm.section.announced


def _has_unannounced_rise(alarm: Alarm) -> bool:
    """A mute only delays the event."""
    muted = alarm.section.muted_until and alarm.section.muted_until > now() and _is_announced(alarm)
    return bool(alarm.diagnosis and alarm.diagnosis.announced != alarm.diagnosis.severity and not muted)
