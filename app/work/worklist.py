"""The machines that need a person, the most urgent first."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal, get_args

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from app.db.base import now
from app.db.tables.diagnosis import SEVERITIES, Severity, Trend
from app.db.tables.monitoring import Alarm
from app.db.tables.plant import Criticality, Machine, Section
from app.learning import versions
from app.monitoring import state
from app.plant import speeds
from app.service import Service

# Worst first. `ended` is an alarm that no longer sounds, and that nobody has resolved.
Kind = Literal[
    "alarm", "unexpected stop", "known fault", "sensor fault", "silent", "unwatched", "warning", "ended", "stale speed"
]

_TRENDS = ("rising", None, "steady", "falling")


class Task(BaseModel):
    state: Kind
    section: str | None = None
    summary: str = Field(description="What is wrong, in a sentence")
    since: datetime | None = None
    # Of its alarm:
    alarm_id: int | None = None
    severity: Severity | None = None
    trend: Trend | None = None
    assignee: str | None = None
    acknowledged_by: str | None = None
    work_order: str | None = None
    source: str | None = Field(None, description="The section that it probably only hears")


class Item(Task):
    """A machine, with its worst task."""

    machine: str
    type: str
    area: str | None
    criticality: Criticality
    others: list[Task] = Field(description="What else is wrong with it, worst first")


class Worklist(BaseModel):
    items: list[Item]
    # So that an empty list is not taken for a healthy plant:
    machines: int
    sections: int
    learning: int = Field(description="Sections that have not learned their normal sound yet")


def of(service: Service, db: Session) -> Worklist:
    has_model = {section: bool(versions.for_section(service, section)) for section in db.scalars(select(Section)).all()}
    return Worklist(
        items=_items(db, has_model),
        machines=db.scalar(select(func.count(Machine.id))) or 0,
        sections=len(has_model),
        learning=sum(bool(section.learn_days) or not served for section, served in has_model.items()),
    )


def _items(db: Session, has_model: dict[Section, bool]) -> list[Item]:
    tasks: dict[int, list[Task]] = defaultdict(list)
    for machine_id, task in _tasks(db, has_model):
        tasks[machine_id].append(task)
    found = []
    for machine in db.scalars(select(Machine).where(Machine.id.in_(tasks))):
        worst, *others = sorted(tasks[machine.id], key=lambda task: (_severity_rank(task), bool(task.source)))
        facts = {"machine": machine.name, "type": machine.type.name, "area": machine.area}
        found.append(Item(**dict(worst), **facts, criticality=machine.criticality, others=others))
    return sorted(found, key=_urgency)


def _severity_rank(task: Task) -> tuple[int, int]:
    """An alarm is diagnosed within seconds, and counts as moderate until then."""
    severity = task.severity or ("moderate" if task.alarm_id else "low")
    return get_args(Kind).index(task.state), -SEVERITIES.index(severity)


def _urgency(item: Item) -> tuple[object, ...]:
    criticality, since = -get_args(Criticality).index(item.criticality), item.since or datetime.max.replace(tzinfo=UTC)
    return _severity_rank(item), criticality, _TRENDS.index(item.trend), since, item.machine


def _tasks(db: Session, has_model: dict[Section, bool]) -> Iterator[tuple[int, Task]]:
    alarms = select(Alarm).options(selectinload(Alarm.diagnosis)).order_by(Alarm.raised_at.desc())
    unresolved = {alarm.id: alarm for alarm in db.scalars(alarms.filter_by(resolved_at=None))}
    for alarm in unresolved.values():
        source = unresolved.get((alarm.diagnosis and alarm.diagnosis.source_alarm_id) or 0)
        task = _of_alarm(alarm, "ended" if alarm.ended_at else "alarm")
        yield alarm.section.machine_id, task.model_copy(update={"source": source and source.section.title})
    for section, served in has_model.items():
        for trouble in state.troubles(section, served):
            if not trouble.attention or (trouble.state == "alarm" and section.alarm_id in unresolved):
                continue
            kind = "unexpected stop" if trouble.state == "off" else trouble.state
            task = Task(state=kind, section=section.name, summary=trouble.text, since=trouble.since)
            confirmed = alarms.filter_by(section_id=section.id, verdict="fault").limit(1)
            fault = db.scalar(confirmed) if kind == "known fault" else None  # it waits for its repair
            yield section.machine_id, _of_alarm(fault, "known fault") if fault else task
    stale = {reading.machine_id: reading.stale_at for reading in speeds.latest(db) if reading.stale_at <= now()}
    for machine_id, since in stale.items():
        summary = "The plant has stopped telling its speed or whether it runs, so the last value is not used."
        yield machine_id, Task(state="stale speed", summary=summary, since=since)


def _of_alarm(alarm: Alarm, kind: Kind) -> Task:
    diagnosis = alarm.diagnosis
    cause = alarm.cause if alarm.resolved_at else None
    return Task(
        state=kind,
        section=alarm.section.name,
        summary=cause or (diagnosis.summary if diagnosis else "It sounds wrong."),
        since=alarm.raised_at,
        alarm_id=alarm.id,
        severity=diagnosis and diagnosis.severity,
        trend=diagnosis and diagnosis.trend,
        assignee=alarm.assignee,
        acknowledged_by=alarm.acknowledged_by,
        work_order=alarm.work_order,
    )
