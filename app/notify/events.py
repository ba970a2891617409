"""Events, queued in the transaction that causes them, so that none is lost and none is sent twice."""

import uuid
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.base import instant, now
from app.db.tables.diagnosis import AlarmDiagnosis
from app.db.tables.monitoring import Alarm
from app.db.tables.notify import Delivery, Hook
from app.db.tables.plant import Section
from app.notify import recipients
from app.service import OUTBOX, Service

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
    "unwatched.ended": "is watched again",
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
    _queue(db, recipients.subscribed(db, kind, section), event_type, at, facts)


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
    _queue(db, recipients.subscribed(db, "alarm", section), "alarm.worsened", at, facts)


def emit(db: Session, event_type: str, text: str, hooks: list[Hook] | None = None, **facts: Any) -> list[Delivery]:
    """An event of the whole installation."""
    hooks = hooks or recipients.subscribed(db, event_type.partition(".")[0])
    return _queue(db, hooks, event_type, None, {"text": text, "link": page("settings"), **facts})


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
        text += f", after {_duration(seconds)}." if seconds else "."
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


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"


def _queue(
    db: Session, hooks: list[Hook], event_type: str, at: datetime | None, facts: dict[str, Any]
) -> list[Delivery]:
    times = {"time": (at or now()).isoformat(), "noticed_at": now().isoformat()}
    event = {"id": str(uuid.uuid4()), "type": event_type, **times, **facts}
    deliveries = [Delivery(hook=hook, event=event, due_at=now()) for hook in hooks]
    db.add_all(deliveries)
    db.info.setdefault("messages", []).extend((OUTBOX, hook.id) for hook in hooks)
    return deliveries


def test(service: Service, hook_id: int) -> Delivery:
    with service.db.write() as db:
        recipients.wake(db, hook := lookup.by_id(db, Hook, hook_id))
        return emit(db, "test", "A test from Stethos.", [hook])[0]
