"""What people do with an alarm. `monitor` raises and ends them."""

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from app.archive import clips
from app.db import lookup
from app.db.base import now
from app.db.tables.monitoring import Alarm, AlarmVerdict, Decision, DecisionKind, Score, its_scores
from app.db.tables.plant import Clip
from app.errors import Conflict
from app.learning import trainings
from app.monitoring import announcements, known_faults, monitor, notes, replay
from app.service import Service
from models.types import SOURCE


def _found(db: Session, alarm_id: int) -> Alarm:
    db.refresh(alarm := lookup.by_id(db, Alarm, alarm_id), ["diagnosis"])  # it is shown once the session has closed
    return alarm


def acknowledge(service: Service, alarm_id: int, who: str, note: str | None) -> Alarm:
    with service.db.write() as db:
        alarm = _found(db, alarm_id)
        if not alarm.acknowledged_at:
            alarm.acknowledged_at, alarm.acknowledged_by = now(), who
        notes.add(db, alarm, who, note)
    return alarm


def resolve(
    service: Service, alarm_id: int, who: str, verdict: AlarmVerdict | None, cause: str | None, note: str | None
) -> Alarm:
    with service.db.write() as db:
        alarm = _found(db, alarm_id)
        if alarm.resolved_at:
            raise Conflict(f"Alarm {alarm_id} is resolved already. Reopen it to resolve it otherwise.")
        alarm.resolved_at, alarm.resolved_by = now(), who
        notes.add(db, alarm, who, note)
        alarm.verdict = verdict
        alarm.cause = cause or (alarm.cause if verdict == "fault" else None)  # it outlasts a reopening
        _close(db, alarm, verdict or "dismissed")
        if verdict:
            _label(db, alarm, verdict)
        _refit_if_labelled(db, alarm)
    return alarm


def _close(db: Session, alarm: Alarm, kind: DecisionKind) -> None:
    """An alarm that has ended gets a decision too, so that no late clip makes it sound again."""
    at = alarm.ended_at or alarm.section.counted_to or alarm.raised_at
    peak, size = known_faults.as_confirmed(replay.flagged_in(db, alarm) if kind == "fault" else [])
    facts = {"since": alarm.evidence_since, "peak": peak or alarm.peak, "detail": list(size)}
    monitor.decide(db, alarm.section, kind, at, alarm_id=alarm.id, **facts)


def _label(db: Session, alarm: Alarm, verdict: AlarmVerdict) -> None:
    its_clips = select(Clip).where(Clip.id.in_(select(Score.clip_id).where(its_scores(alarm))))
    facts: dict[str, dict[str, str | None]] = {
        "fault": {"label": "anomaly", "cause": alarm.cause},
        # In a domain of their own, a new normal sound widens no other domain's threshold.
        "normal": {"label": "normal", "domain": f"alarm {alarm.id}"},
        "off": {"label": "off"},
    }
    if verdict == "normal":  # what was normal before a repair is no part of the baseline after it
        its_clips = its_clips.where(Clip.baseline == alarm.section.baseline)
    its_clips = its_clips.where(Clip.label.is_(None), ~Clip.test, Clip.audio.is_not(None), Clip.defect.is_(None))
    for clip in db.scalars(its_clips).all():
        clips.describe(clip, {**facts[verdict], "reviewed": True, "labelled_by_alarm": alarm.id})


def _refit_if_labelled(db: Session, alarm: Alarm) -> None:
    if alarm.verdict in ("normal", "off"):
        trainings.refit_if_trained(db, alarm.section.machine.type)


def reopen(service: Service, alarm_id: int) -> Alarm:
    """Undo a resolution: its labels go, and an alarm that it cut short sounds again."""
    with service.db.write() as db:
        alarm = _found(db, alarm_id)
        if not alarm.resolved_at:
            raise Conflict(f"Alarm {alarm_id} is not resolved. There is nothing to undo.")
        labelled = update(Clip).filter_by(section_id=alarm.section_id, labelled_by_alarm=alarm.id)
        domain = SOURCE if alarm.verdict == "normal" else Clip.domain
        db.execute(labelled.values(label=None, cause=None, domain=domain, reviewed=False, labelled_by_alarm=None))
        _refit_if_labelled(db, alarm)
        alarm.resolved_at = alarm.resolved_by = alarm.verdict = None
        later = exists().where(Alarm.section_id == alarm.section_id, Alarm.raised_at > alarm.raised_at)
        if not db.scalar(select(later)):  # otherwise it stays cut short, or it would swallow the later one
            for decision in db.scalars(
                select(Decision).filter_by(section_id=alarm.section_id, alarm_id=alarm.id)
            ).all():
                monitor.revoke(db, alarm.section, decision)
    return alarm


def remove(service: Service, alarm_id: int) -> None:
    with service.db.write() as db:
        alarm = _found(db, alarm_id)
        _close(db, alarm, "deleted")
        announcements.announce_end_of_alarm(db, alarm.section)
        db.delete(alarm)
