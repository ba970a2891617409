"""An alarm's first event is held for a recipient that wants only severe or unanswered ones, until the alarm is that."""

from datetime import timedelta
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from app.db.base import now
from app.db.tables.diagnosis import SEVERITIES
from app.db.tables.monitoring import Alarm
from app.db.tables.notify import Delivery
from app.notify import events, recipients
from app.notify.deliveries import DIAGNOSIS_TIMEOUT
from app.service import Service

_HELD = select(Delivery).filter_by(state="held").order_by(Delivery.id)


def release_held(service: Service) -> None:
    with service.db.read() as db:
        if all(_verdict(delivery, alarm) == "hold" for delivery, alarm in _held(db)):
            return
    with service.db.write() as db:
        for delivery, alarm in _held(db):
            if (verdict := _verdict(delivery, alarm)) != "hold":
                db.delete(delivery)
            if alarm and verdict == "send":
                events.released(db, delivery, alarm)


def _held(db: Session) -> list[tuple[Delivery, Alarm | None]]:
    held = db.scalars(_HELD).all()
    ids = {delivery.event["alarm_id"] for delivery in held}
    query = select(Alarm).where(Alarm.id.in_(ids)).options(selectinload(Alarm.diagnosis))
    alarms = {alarm.id: alarm for alarm in db.scalars(query)} if ids else {}
    return [(delivery, alarms.get(delivery.event["alarm_id"])) for delivery in held]


def _verdict(delivery: Delivery, alarm: Alarm | None) -> Literal["send", "hold", "drop"]:
    hook, waited = delivery.hook, now() - delivery.created_at
    minutes, least = recipients.chosen(hook, "unacknowledged_minutes"), recipients.chosen(hook, "least_severity")
    if not alarm or alarm.resolved_at or (minutes and alarm.acknowledged_at):
        return "drop"
    if "alarm" not in recipients.kinds(hook) or not recipients.covers(hook, alarm.section.machine):
        return "drop"
    if least and not alarm.diagnosis and waited < DIAGNOSIS_TIMEOUT:  # after that, an unknown severity may be any
        return "hold"
    if least and alarm.diagnosis and SEVERITIES.index(alarm.diagnosis.severity) < SEVERITIES.index(least):
        return "drop" if alarm.ended_at and alarm.diagnosis.final else "hold"
    muted = alarm.section.muted_until and alarm.section.muted_until > now()
    return "hold" if muted or waited < timedelta(minutes=minutes or 0) else "send"
