"""A section's state: what its scores add up to, and whom that must be told."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import Row, func, select
from sqlalchemy.orm import Session

from app.db.base import now
from app.db.tables.monitoring import Alarm, Score
from app.db.tables.plant import Section
from app.monitoring.evidence import Evidence
from app.notify import events
from app.service import Service
from models.nouns import Status

# Worst first.
State = Literal["alarm", "sensor fault", "silent", "known fault", "warning", "off", "learning", "waiting", "healthy"]


class Trouble(BaseModel):
    state: State
    text: str
    since: datetime | None = None


class Latest(BaseModel):
    recorded_at: datetime
    status: Status
    score: float | None


class Standing(BaseModel):
    state: State = "learning"
    reason: str | None = None
    troubles: list[Trouble] = []
    alarm_id: int | None = None
    evidence: float = 0.0
    latest: Latest | None = None
    trend: list[float | None] = []


def standing(section: Section, has_model: bool) -> Standing:
    last = section.recent[-1] if section.recent else None
    return Standing(
        state=of(section, has_model),
        alarm_id=section.alarm_id,
        evidence=section.evidence,
        latest=Latest(recorded_at=last[0], status=last[1], score=last[2]) if last else None,
        trend=[entry[2] for entry in section.recent],
    )


_Score = Score | Row[int, datetime, Status, float | None, float | None]  # a replay reads only what it needs

_WEIGHED = ("normal", "anomalous", "off")
_RECENT = 30
_IN_A_ROW = 3  # one garbled upload is no sensor fault, and one pause no stop
_REPLAYED = 300
_LEAST_GAP = 2  # seconds; clips closer than this are somebody trying files, not a recorder
_LEAST_SILENCE = timedelta(minutes=15)


def of(section: Section, has_model: bool) -> State:
    """An alarm outranks the rest: no stop, silence or dead microphone hides it."""
    if section.alarm_id:
        return "alarm"
    if section.silent:
        return "silent"
    if _lately(section, "unusable"):
        return "sensor fault"
    if section.recent and section.recent[-1][1] == "off":
        return "off"
    if not has_model or section.learn_days:
        return "learning"
    return "warning" if _evidence(section).warning else "healthy"


def _lately(section: Section, status: str) -> bool:
    return [entry[1] for entry in section.recent[-_IN_A_ROW:]] == [status] * _IN_A_ROW


def observe(db: Session, score: Score, running: bool | None) -> None:
    """Take a new score into account."""
    section = score.section
    if section.counted_after and score.recorded_at <= now() < section.counted_after:
        # The recorder's clock was ahead, and may have been set. What lies in the past stays dealt with.
        past = select(func.max(Score.recorded_at)).where(Score.section_id == section.id, Score.recorded_at <= now())
        with db.no_autoflush:
            section.counted_after = db.scalar(past)
    if section.recent and score.recorded_at.timestamp() < section.recent[-1][0]:
        _replay(db, section, score.recorded_at)  # it is late, so it belongs among the earlier ones
    else:
        section.recent = [*section.recent[1 - _RECENT :], _entry(score)]
        if score.status in _WEIGHED and (not section.counted_after or score.recorded_at > section.counted_after):
            _weigh(db, section, _evidence(section), [score])
        if score.status != "unusable":
            section.stopped_unexpectedly = running is not False and _lately(section, "off")
    section.silent = False
    expect_next_clip(section)
    announce(db, section)


def recount(db: Session, section: Section) -> None:
    _replay(db, section, _latest(section) or now())
    announce(db, section)


def _entry(score: _Score) -> list[object]:
    return [score.recorded_at.timestamp(), score.status, None if score.score is None else round(score.score, 3)]


def _evidence(section: Section) -> Evidence:
    alarming = bool(section.alarm_id)
    return Evidence(
        section.evidence, section.evidence_since, alarming, section.evidence_seconds, section.evidence_until
    )


def _keep(section: Section, evidence: Evidence) -> None:
    section.evidence, section.evidence_seconds = evidence.level, evidence.seconds
    section.evidence_since, section.evidence_until = evidence.since, evidence.until


def _sounding(db: Session, section: Section) -> Alarm | None:
    return db.get(Alarm, section.alarm_id) if section.alarm_id else None


def _latest(section: Section) -> datetime | None:
    return datetime.fromtimestamp(section.recent[-1][0], UTC) if section.recent else None


def _replay(db: Session, section: Section, at_least_to: datetime) -> None:
    """Work the state out again from the latest scores. One dated in the future does not outrank today's."""
    latest = select(Score.id, Score.recorded_at, Score.status, Score.score, Score.threshold)
    latest = latest.filter_by(section_id=section.id).order_by(Score.recorded_at.desc(), Score.id.desc())
    latest = latest.where(Score.recorded_at <= max(now(), at_least_to))
    section.recent = [_entry(score) for score in db.execute(latest.limit(_RECENT))][::-1]
    if section.counted_after:
        latest = latest.where(Score.recorded_at > section.counted_after)
    weighed = latest.where(Score.status.in_(_WEIGHED))
    scores = db.execute(weighed.limit(_REPLAYED)).all()[::-1]
    evidence = Evidence()
    if alarm := _sounding(db, section):
        # What was raised stands, until the scores after it clear it.
        evidence = Evidence.of_alarm(alarm.evidence_since)
        scores = [score for score in scores if score.recorded_at > alarm.raised_at]
    elif len(scores) == _REPLAYED and section.evidence_since and section.evidence_since < scores[0].recorded_at:
        scores = db.execute(weighed.where(Score.recorded_at >= section.evidence_since)).all()[::-1]
    _weigh(db, section, evidence, scores)


def _weigh(db: Session, section: Section, evidence: Evidence, scores: Sequence[_Score]) -> None:
    alarm, min_span = _sounding(db, section), timedelta(minutes=section.min_alarm_minutes)
    for score in scores:
        if score.score is None or score.threshold is None:
            evidence = evidence.after_stop(score.recorded_at)
            continue
        evidence = evidence.after(score.score, score.threshold, score.recorded_at, min_span)
        if evidence.alarming and not alarm:
            alarm = Alarm(section=section, evidence_since=evidence.since, raised_at=score.recorded_at, peak=0.0)
            db.add(alarm)
            db.flush()
            section.alarm_id = alarm.id
            announce(db, section)  # late clips may end it again below
        if alarm and score.score > alarm.peak:
            db.flush()  # a new score has no id yet
            alarm.peak, alarm.peak_score_id = score.score, score.id
        if alarm and not evidence.alarming:
            alarm.ended_at = section.counted_after = score.recorded_at
            alarm = None
    _keep(section, evidence)
    section.alarm_id = alarm.id if alarm else None


def settle(db: Session, section: Section) -> None:
    """End the alarm that is sounding, and count no score up to now again."""
    latest = _latest(section)
    if alarm := _sounding(db, section):
        alarm.ended_at = latest or alarm.raised_at
    section.alarm_id, section.counted_after = None, latest
    _keep(section, Evidence())
    announce(db, section)


def expect_next_clip(section: Section) -> None:
    """Silence is counted from a clip's arrival, since the recorder's clock may be wrong."""
    times = [entry[0] for entry in section.recent]
    patience = None
    if section.silent_after_minutes is not None:
        patience = timedelta(minutes=section.silent_after_minutes)
    elif len(times) >= _RECENT // 3:
        gaps = sorted(later - earlier for earlier, later in pairwise(times))
        if gaps[len(gaps) // 2] >= _LEAST_GAP:
            patience = max(_LEAST_SILENCE, timedelta(seconds=5 * gaps[-2]))
    section.silent = section.silent and bool(patience)
    section.silent_at = now() + patience if patience and not section.silent else None


def announce(db: Session, section: Section) -> None:
    """Notify of what has changed since people were last told. A muted section catches up when the mute ends."""
    if section.muted_until and section.muted_until > now():
        return
    troubles = {
        f"alarm:{section.alarm_id}": section.alarm_id,
        "sensor_fault": _lately(section, "unusable"),
        "silent": section.silent,
        "unexpected_stop": section.notify_on_stop and section.stopped_unexpectedly,
    }
    present = [trouble for trouble, holds in troubles.items() if holds]
    for trouble in (trouble for trouble in section.announced if trouble not in present):
        events.about_section(db, section, trouble, "ended")
    for trouble in (trouble for trouble in present if trouble not in section.announced):
        events.about_section(db, section, trouble, "started")
    section.announced = present


def notice_time(service: Service) -> None:
    """What changes with no clip coming: a silence begins, or a mute ends."""
    due = select(Section).where((Section.silent_at <= now()) | (Section.muted_until <= now()))
    with service.db.read() as db:
        if not db.scalar(due.limit(1)):
            return
    with service.db.write() as db:
        for section in db.scalars(due).all():
            if section.silent_at and section.silent_at <= now():
                section.silent, section.silent_at = True, None
            if section.muted_until and section.muted_until <= now():
                section.muted_until = None
            announce(db, section)
