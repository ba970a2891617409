"""Keeping each alarm's diagnosis up with its scores, and telling people when it gets worse."""

import time
from datetime import timedelta
from typing import Any

import numpy as np
from sqlalchemy import BigInteger, ColumnElement, Select, case, func, select, type_coerce
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.base import EPOCH, MICROSECOND, now
from app.db.tables.diagnosis import SEVERITIES, AlarmDiagnosis
from app.db.tables.monitoring import Alarm, Score, its_scores
from app.db.tables.plant import Clip
from app.diagnosis import sources, takes
from app.diagnosis.analysis import Analysis
from app.errors import NotFound
from app.notify import events
from app.service import Service
from models.diagnosis import course
from models.diagnosis.words import sentence

_CLIPS = 8  # that are analysed together
_GROWN = 1.5  # times as many scores as were there at the last analysis call for another
_LATEST = 2_000  # scores that a grade is taken from at a time
_TREND_SPAN, _TREND_POINTS = timedelta(days=14), 64
_TURN = 1.0  # seconds, after which new alarms are looked for again
_LONGEST_PAUSE = timedelta(minutes=1)

# A threshold that is looser than the default one flags more clips, but makes no fault worse.
_MULTIPLE = Score.score / case((Score.threshold > 1, Score.threshold), else_=1.0)


def keep_current(service: Service) -> None:
    """The housekeeping's part. New alarms come first, since their messages wait for it."""
    takes.forget()
    kept = AlarmDiagnosis
    behind = (_newest(Alarm.section_id).scalar_subquery() > kept.last_score_id) | Alarm.ended_at.is_not(None)
    due = select(Alarm.id, kept.created_at, kept.updated_at).outerjoin(kept, kept.alarm_id == Alarm.id)
    due = due.where(
        kept.id.is_(None)
        | (kept.final & Alarm.ended_at.is_(None))  # it was reopened
        | (~kept.final & (behind | (kept.announced != kept.severity)))
    )
    with service.db.read() as db:
        rows = db.execute(
            due.order_by(Alarm.ended_at.is_not(None), kept.updated_at.nulls_first(), Alarm.id.desc())
        ).all()
    deadline, failure = time.monotonic() + _TURN, None
    for alarm_id, first, last in rows:
        if time.monotonic() < deadline and (not last or now() - last >= min(_LONGEST_PAUSE, (last - first) / 20)):
            try:
                refresh(service, alarm_id)
            except Exception as error:  # one alarm must not hold up the others
                failure, deadline = error, time.monotonic() + _TURN
    if failure:
        raise failure


def refresh(service: Service, alarm_id: int) -> None:
    """Bring one up to date, if it is not. The analysis runs outside the transaction, so it holds up no upload."""
    with service.db.read() as db:
        if not (alarm := db.get(Alarm, alarm_id)) or not (facts := _changes(service, db, alarm)):
            return
    with service.db.write() as db:
        if not (alarm := db.get(Alarm, alarm_id)):
            return
        if (
            (kept := alarm.diagnosis)
            and kept.last_score_id > facts["last_score_id"]
            and kept.updated_at > facts["updated_at"]
        ):
            return  # another process has seen more
        if kept:
            facts["severity"] = max(facts["severity"], kept.severity, key=SEVERITIES.index)
        row = kept or AlarmDiagnosis(alarm_id=alarm_id, announced=facts["severity"])
        for name, value in facts.items():
            setattr(row, name, value)
        db.add(row)
        db.flush()
        if "signature" in facts:
            sources.regroup(db, alarm.section.machine_id)
        if kept:
            _announce(db, alarm, row)
        else:
            events.diagnosed(db, alarm, row)


def current(service: Service, db: Session, alarm_id: int) -> tuple[Alarm, AlarmDiagnosis]:
    """The alarm with its diagnosis. `db` must have read nothing yet, or it would not see that."""
    refresh(service, alarm_id)
    alarm = lookup.by_id(db, Alarm, alarm_id)
    if not alarm.diagnosis:
        raise NotFound(f"Alarm {alarm_id} has only just been raised. Ask again.")
    return alarm, alarm.diagnosis


def _newest(section_id: Any) -> Select[int]:
    return select(func.max(Score.id)).where(Score.section_id == section_id)


def _is_muted(alarm: Alarm) -> bool:
    return bool(alarm.section.muted_until and alarm.section.muted_until > now())


def _announce(db: Session, alarm: Alarm, row: AlarmDiagnosis) -> None:
    """An alarm that people have not been told of yet will come with its grade. A mute only delays a rise."""
    if row.announced != row.severity and not alarm.ended_at and f"alarm:{alarm.id}" in alarm.section.announced:
        if _is_muted(alarm):
            return
        events.worsened(db, alarm, row)
    row.announced = row.severity


def _changes(service: Service, db: Session, alarm: Alarm) -> dict[str, Any] | None:
    kept, section, started = alarm.diagnosis, alarm.section, now()
    flagged = its_scores(alarm) & Score.score.is_not(None)
    count, newest = db.scalar(select(func.count()).where(flagged)) or 0, db.scalar(_newest(section.id)) or 0
    basis, ended = (kept and kept.basis) or {}, alarm.ended_at is not None
    # A bearing that is entered later explains an open alarm. It may not be the one of an alarm long dealt with.
    setup = basis["setup"] if basis and alarm.resolved_at else [section.rpm, section.bearing]
    if kept and (basis["scores"], basis["setup"], kept.final) == (count, setup, ended):
        owed = kept.announced != kept.severity and not _is_muted(alarm)
        if ended or (newest <= kept.last_score_id and not owed):
            return None

    latest = select(_MULTIPLE).where(flagged).order_by(Score.recorded_at.desc()).limit(_LATEST)
    levels = course.held(np.array(db.scalars(latest).all()[::-1] or [max(1.0, alarm.peak)]))
    severity, heading = SEVERITIES[course.grade(levels.max())], _course(db, flagged)
    multiple = float(levels.max() if ended else levels[-1])
    facts: dict[str, Any] = {}
    worse = kept and SEVERITIES.index(severity) > SEVERITIES.index(kept.severity)
    grown = (
        basis
        and count > basis["analysed"]
        and (ended or count >= _GROWN * basis["analysed"] or (not kept.findings and count < 4 * _CLIPS))
    )
    aged = (
        basis and count > basis["analysed"] and started.timestamp() - basis["at"] > timedelta(hours=6).total_seconds()
    )
    if not kept or setup != basis["setup"] or (alarm.verdict != "normal" and (worse or grown or aged)):
        analysis = Analysis.of(service, db, section, _sample(db, flagged))
        basis = basis | {"analysed": count, "at": started.timestamp()}
        if len(analysis.pairs) >= min(basis.get("clips", 0), _CLIPS // 2):  # or the audio has gone meanwhile
            basis |= {"clips": len(analysis.pairs), "rpm": analysis.rpm, "headline": analysis.headline}
            facts = {
                "findings": [finding.model_dump(mode="json") for finding in analysis.findings],
                "signature": [signature.model_dump(mode="json") for signature in analysis.signatures],
                "spectra": (plots := analysis.plots) and plots.model_dump(mode="json"),
            }
    return facts | {
        "summary": sentence(basis["headline"], multiple, None if ended else heading),
        "severity": severity,
        "times_threshold": round(multiple, 2),
        "trend": heading.trend,
        "doubling_hours": heading.doubling_hours,
        "last_score_id": newest,
        "basis": basis | {"scores": count, "setup": setup},
        "updated_at": started,
        "final": ended,
    }


def _course(db: Session, flagged: ColumnElement[bool]) -> course.Course:
    first, last = db.execute(select(func.min(Score.recorded_at), func.max(Score.recorded_at)).where(flagged)).one()
    if not first:
        return course.Course()
    first = max(first, last - _TREND_SPAN)
    since = type_coerce(Score.recorded_at, BigInteger) - (first - EPOCH) // MICROSECOND
    place = (since // ((last - first) // MICROSECOND // _TREND_POINTS + 1)).label("place")
    means = select(func.avg(since), func.avg(_MULTIPLE), place).where(flagged, Score.recorded_at >= first)
    times, multiples, _ = np.array(db.execute(means.group_by("place").order_by("place")).all(), float).T
    return course.Course.of(times / (timedelta(hours=1) / MICROSECOND), multiples)


def _sample(db: Session, flagged: ColumnElement[bool]) -> list[Score]:
    """From each stretch of the alarm a high score, but not the highest: that is where a bang would be."""
    query = select(Score.id, Score.score).join(Score.clip).where(flagged, Clip.audio.is_not(None))
    rows = np.array(db.execute(query.order_by(Score.recorded_at)).all(), object).reshape(-1, 2)
    stretches = [stretch for stretch in np.array_split(rows, _CLIPS) if len(stretch)]
    ids = [stretch[np.argsort(stretch[:, 1])[3 * len(stretch) // 4], 0] for stretch in stretches]
    return [*db.scalars(select(Score).where(Score.id.in_(ids)).order_by(Score.recorded_at))]
