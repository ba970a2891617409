"""Queues an event for each change in a section's state since the last was announced."""

from datetime import datetime

from sqlalchemy.orm import Session

from app.db.base import now
from app.db.tables.monitoring import Alarm
from app.db.tables.plant import Section
from app.monitoring import state
from app.monitoring.clock import Lag
from app.monitoring.evidence import Evidence
from app.monitoring.state import Trouble
from app.notify import events


def announce(db: Session, section: Section, at: datetime | None = None) -> None:
    """`at` is when it happened, if not now. A muted section catches up when the mute ends."""
    if _muted(section):
        return
    present = _present(section)
    for name in (name for name in section.announced if name not in present):
        events.about_section(db, section, name, "ended", at=None if _is_alarm(name) else at)
    for name, trouble in present.items():
        if name not in section.announced:
            since, reason = (trouble.since or at, trouble.text) if trouble else (None, None)
            events.about_section(db, section, name, "started", at=since, reason=reason)
    section.announced = list(present)


def _present(section: Section) -> dict[str, Trouble | None]:
    evidence, present = Evidence.load(section.tally), dict[str, Trouble | None]()
    if "warning" in section.announced and evidence.lingers and evidence.phase in ("calm", "alarm", "known fault"):
        present["warning"] = None  # or it would come and go with every clip
    elif evidence.phase == "calm" and (warning := state.warning(evidence)):
        present["warning"] = warning
    if section.alarm_id:
        present[f"alarm:{section.alarm_id}"] = state.sound(evidence) if evidence.ceiling else None
    passing = section.lag and not Lag(*section.lag).is_reportable and "sensor_fault" not in section.announced
    if fault := state.sensor_fault(section, with_lag=not passing):
        present["sensor_fault"] = fault
    if section.silent:
        present["silent"] = state.silence(section)
    if (stop := state.stop(section)) and stop.attention:
        present["unexpected_stop"] = stop
    if lost := state.unwatched(section):
        present["unwatched"] = lost
    return present


def announce_past(db: Session, alarm: Alarm) -> None:
    """Of one that late clips both raised and ended."""
    if not _muted(alarm.section):
        events.about_section(db, alarm.section, f"alarm:{alarm.id}", "started")
        events.about_section(db, alarm.section, f"alarm:{alarm.id}", "ended")


def announce_end_of_alarm(db: Session, section: Section) -> None:
    """Before an alarm's row goes. Even a muted section's alarm must end, for those who saw it start."""
    announce_end(db, section, [n for n in section.announced if _is_alarm(n) and n != f"alarm:{section.alarm_id}"])


def announce_end(db: Session, section: Section, names: list[str], why: str | None = None) -> None:
    for name in names:
        events.about_section(db, section, name, "ended", reason=why)
    section.announced = [name for name in section.announced if name not in names]


def _is_alarm(name: str) -> bool:
    return name.startswith("alarm:")


def _muted(section: Section) -> bool:
    return bool(section.muted_until and section.muted_until > now())
