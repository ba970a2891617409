"""What people do with an alarm. `health` raises and clears them."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.archive import clips
from app.db import lookup
from app.db.base import now
from app.db.tables.monitoring import Alarm, AlarmVerdict, Score, its_scores
from app.db.tables.plant import Clip, Section
from app.errors import Conflict
from app.learning import trainings
from app.monitoring import state
from app.service import Service
from models.nouns import SOURCE


def acknowledge(service: Service, alarm_id: int, who: str, note: str | None) -> Alarm:
    with service.db.write() as db:
        alarm = lookup.by_id(db, Alarm, alarm_id)
        if not alarm.acknowledged_at:
            alarm.acknowledged_at, alarm.acknowledged_by = now(), who
        alarm.note = note or alarm.note
    return alarm


def resolve(
    service: Service, alarm_id: int, who: str, verdict: AlarmVerdict | None, cause: str | None, note: str | None
) -> Alarm:
    with service.db.write() as db:
        alarm = lookup.by_id(db, Alarm, alarm_id)
        if alarm.resolved_at:
            raise Conflict(f"Alarm {alarm_id} is resolved already. Reopen it to resolve it otherwise.")
        alarm.resolved_at, alarm.resolved_by = now(), who
        alarm.verdict, alarm.cause, alarm.note = verdict, cause, note or alarm.note
        if alarm.section.alarm_id == alarm.id:
            state.settle(db, alarm.section)
        if verdict:
            _label(db, alarm)
        _refit_if_normal(db, alarm)
    return alarm


def _label(db: Session, alarm: Alarm) -> None:
    its_clips = select(Clip).where(Clip.id.in_(select(Score.clip_id).where(its_scores(alarm))))
    # In a domain of their own, a new normal sound widens no other domain's threshold.
    facts = {"label": "normal", "domain": f"alarm {alarm.id}"} if alarm.verdict == "normal" else {"label": "anomaly"}
    if alarm.verdict == "normal":  # what was normal before a repair is no part of the baseline after it
        its_clips = its_clips.where(Clip.baseline == alarm.section.baseline)
    for clip in db.scalars(its_clips.where(Clip.label.is_(None), ~Clip.test, Clip.audio.is_not(None))).all():
        clips.describe(clip, facts | {"reviewed": True, "labelled_by_alarm": alarm.id})


def _refit_if_normal(db: Session, alarm: Alarm) -> None:
    if alarm.verdict == "normal" and alarm.section.machine.type.model_id:
        trainings.queue_refit(db, alarm.section.machine.type)


def reopen(service: Service, alarm_id: int) -> Alarm:
    """Undo a resolution: its labels go, and an alarm that it cut short sounds again."""
    with service.db.write() as db:
        alarm = lookup.by_id(db, Alarm, alarm_id)
        if not alarm.resolved_at:
            raise Conflict(f"Alarm {alarm_id} is not resolved. There is nothing to undo.")
        labelled = update(Clip).filter_by(section_id=alarm.section_id, labelled_by_alarm=alarm.id)
        domain = SOURCE if alarm.verdict == "normal" else Clip.domain
        db.execute(labelled.values(label=None, domain=domain, reviewed=False, labelled_by_alarm=None))
        _refit_if_normal(db, alarm)
        if _was_cut_short(alarm, alarm.section):
            section, alarm.ended_at = alarm.section, None
            section.alarm_id, section.counted_after = alarm.id, None
            state.recount(db, section)
        alarm.resolved_at = alarm.resolved_by = alarm.verdict = alarm.cause = None
    return alarm


def _was_cut_short(alarm: Alarm, section: Section) -> bool:
    """Whether nothing has ended or begun since. Replaying the scores then tells if it still sounds."""
    return not section.alarm_id and section.counted_after == alarm.ended_at


def remove(service: Service, alarm_id: int) -> None:
    with service.db.write() as db:
        alarm = lookup.by_id(db, Alarm, alarm_id)
        if alarm.section.alarm_id == alarm.id:
            state.settle(db, alarm.section)
        db.delete(alarm)
