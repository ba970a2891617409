"""Events, queued in the transaction that causes them, so that none is lost and none is sent twice."""

import uuid
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.base import instant, now
from app.db.tables.diagnosis import AlarmDiagnosis
from app.db.tables.monitoring import Alarm
from app.db.tables.notify import Delivery, Hook
from app.db.tables.plant import Section
from app.notify import recipients
from app.service import OUTBOX, Service
from gateway.plurals import plural

_PHRASES = {
    "alarm.started": "sounds wrong",
    "alarm.worsened": "has got worse",
    "alarm.ended": "is no longer in alarm",
    "warning.started": "is beginning to sound wrong",
    "warning.ended": "no longer has a warning",
    "sensor_fault.started": "has a microphone or recorder fault",
    "sensor_fault.ended": "is recorded well again",
    "silent.started": "has stopped sending clips",
    "silent.ended": "is sending clips again",
    "unwatched.started": "is no longer watched",
    "unwatched.ended": "is watched again, or has begun a new baseline",
    "unexpected_stop.started": "has stopped unexpectedly",
    "unexpected_stop.ended": "is no longer stopped unexpectedly",
}


def about_section(
    db: Session,
    section: Section,
    trouble: str,
    change: Literal["started", "ended"],
    at: datetime | None = None,
    reason: str | None = None,
) -> None:
    """`trouble` is a kind, or `alarm:ID`. `at` is when it happened, which may be long before it became known."""
    kind, _, alarm_id = trouble.partition(":")
    event_type, alarm = f"{kind}.{change}", db.get(Alarm, int(alarm_id)) if alarm_id else None
    diagnosis = db.scalar(select(AlarmDiagnosis).filter_by(alarm_id=alarm.id)) if alarm else None
    facts = _facts(section, event_type, alarm, diagnosis, reason) | {"alarm_id": int(alarm_id) if alarm_id else None}
    if alarm:
        at = (alarm.raised_at if change == "started" else alarm.ended_at) or at
    subject = trouble if alarm_id else f"{kind}:{section.path}"
    queue(db, _audience(db, section, event_type, subject), _event(event_type, at, facts), subject)


def diagnosed(db: Session, alarm: Alarm, diagnosis: AlarmDiagnosis) -> None:
    """Add an alarm's first diagnosis to its events that have not been sent."""
    for delivery in db.scalars(select(Delivery).filter_by(state="pending", attempts=0)).all():
        if delivery.event.get("alarm_id") == alarm.id:
            delivery.event = _updated(delivery.event, alarm, diagnosis)


def _updated(event: dict[str, Any], alarm: Alarm, diagnosis: AlarmDiagnosis | None) -> dict[str, Any]:
    return event | _facts(
        alarm.section, event["type"], alarm, diagnosis, event["summary"] if event.get("grown") else None
    )


def worsened(db: Session, alarm: Alarm, diagnosis: AlarmDiagnosis) -> None:
    section = alarm.section
    facts = _facts(section, "alarm.worsened", alarm, diagnosis)
    at = instant(section.recent[-1][0]) if section.recent else None
    subject = f"alarm:{alarm.id}"
    queue(db, _audience(db, section, "alarm.worsened", subject), _event("alarm.worsened", at, facts), subject)


def _audience(db: Session, section: Section, event_type: str, subject: str) -> list[Hook]:
    """What follows an alarm's start goes to nobody from whom that is held back, or was dropped."""
    hooks = recipients.subscribed(db, event_type.partition(".")[0], section)
    if event_type not in ("alarm.worsened", "alarm.ended"):
        return hooks
    held = dict(
        db.execute(
            select(Delivery.hook_id, Delivery.state == "held").filter_by(subject=subject).order_by(Delivery.id)
        ).all()
    )
    return [hook for hook in hooks if not held.get(hook.id, recipients.is_selective(hook))]


def released(db: Session, held: Delivery, alarm: Alarm) -> None:
    """Send what was held back, with the alarm as it is now."""
    event = _updated(held.event, alarm, alarm.diagnosis)
    if recipients.chosen(held.hook, "unacknowledged_minutes"):
        event["text"] += f" Nobody has acknowledged it for {duration((now() - held.created_at).total_seconds())}."
    queue(db, [held.hook], event, held.subject)[0].state = "pending"
    if alarm.ended_at:
        facts = _facts(alarm.section, "alarm.ended", alarm, alarm.diagnosis)
        queue(db, [held.hook], _event("alarm.ended", alarm.ended_at, facts), held.subject)


def emit(db: Session, event_type: str, text: str, hooks: list[Hook] | None = None, **facts: Any) -> list[Delivery]:
    """An event of the whole installation."""
    hooks = hooks or recipients.subscribed(db, event_type.partition(".")[0])
    return queue(db, hooks, of_site(event_type, text, **facts))


def of_site(event_type: str, text: str, at: datetime | None = None, **facts: Any) -> dict[str, Any]:
    return _event(event_type, at, {"text": text, "link": page("settings"), **facts})


def page(*parts: object) -> str:
    """Of the dashboard."""
    return "/#/" + "/".join(quote(str(part), safe="") for part in parts)


def _facts(
    section: Section, event_type: str, alarm: Alarm | None, diagnosis: AlarmDiagnosis | None, reason: str | None = None
) -> dict[str, Any]:
    grown = event_type == "alarm.started" and bool(reason)  # no other alarm comes with one
    text = f"{section.title} {'has a confirmed fault that has grown' if grown else _PHRASES[event_type]}"
    summary = diagnosis.summary if diagnosis else reason
    ended = event_type.endswith(".ended")
    seconds = (alarm.ended_at - alarm.raised_at).total_seconds() if ended and alarm and alarm.ended_at else None
    if ended and alarm and alarm.verdict == "fault":
        cause = f" ({alarm.cause})" if alarm.cause else ""
        text = f"{section.title}: fault confirmed{cause}. It is followed, and you are told again if it grows."
    elif ended:
        text += f", after {duration(seconds)}." if seconds else "."
    else:
        text += (f" ({diagnosis.severity})." if diagnosis else ".") + (f" {summary}" if summary else "")
    return {
        "text": text,
        "machine": section.machine.name,
        "section": section.name,
        "area": section.machine.area,
        "alarm_id": alarm and alarm.id,
        "score": round(alarm.peak, 3) if alarm and alarm.peak else section.recent[-1][2] if section.recent else None,
        "severity": diagnosis and diagnosis.severity,
        "summary": summary,
        "trend": diagnosis and diagnosis.trend,
        "source_alarm_id": diagnosis and diagnosis.source_alarm_id,
        "verdict": alarm and alarm.verdict,
        "cause": alarm and alarm.cause,
        "grown": grown,
        "duration_seconds": seconds,
        "link": page("alarms", alarm.id) if alarm else page("section", section.machine.name, section.name),
    }


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return plural(round(seconds), "second")


def _event(event_type: str, at: datetime | None, facts: dict[str, Any]) -> dict[str, Any]:
    times = {"time": (at or now()).isoformat(), "noticed_at": now().isoformat()}
    return {"id": str(uuid.uuid4()), "type": event_type, **times, **facts}


def queue(db: Session, hooks: list[Hook], event: dict[str, Any], subject: str | None = None) -> list[Delivery]:
    if not hooks:
        return []
    subject = subject or f"{event['type'].partition('.')[0]}:"
    earlier = update(Delivery).filter_by(state="pending", subject=subject)
    db.execute(earlier.values(due_at=now()))  # one that is refused again then gives way
    deliveries = [Delivery(hook=hook, event=event, subject=subject, due_at=now()) for hook in hooks]
    for delivery in deliveries:
        if event["type"] == "alarm.started" and recipients.is_selective(delivery.hook):
            delivery.state = "held"
    db.add_all(deliveries)
    db.info.setdefault("messages", []).extend((OUTBOX, hook.id) for hook in hooks)
    return deliveries


def test(service: Service, hook_id: int) -> Delivery:
    with service.db.write() as db:
        recipients.wake(db, hook := lookup.by_id(db, Hook, hook_id))
        return emit(db, "test", "A test from Stethos.", [hook])[0]
