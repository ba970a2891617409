"""Each section's state, as other systems get it."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.base import now
from app.db.tables.diagnosis import AlarmDiagnosis
from app.db.tables.plant import Section
from app.learning import versions
from app.monitoring import state
from app.service import Service
from models.types import Status


class Report(BaseModel):
    id: int = Field(exclude=True)
    machine: str
    section: str
    machine_type: str
    area: str | None
    state: state.State
    reason: str | None
    muted: bool
    # Of the latest clip:
    score: float | None = None
    threshold: float | None
    status: Status | None = None
    recorded_at: datetime | None = None
    # Of the alarm that is sounding:
    alarm_id: int | None
    summary: str | None
    severity: str | None
    trend: str | None


def of_all(service: Service, db: Session) -> list[Report]:
    diagnosis = AlarmDiagnosis.summary, AlarmDiagnosis.severity, AlarmDiagnosis.trend
    query = select(Section, *diagnosis).outerjoin(AlarmDiagnosis, AlarmDiagnosis.alarm_id == Section.alarm_id)
    return [_report(service, *row) for row in db.execute(query.order_by(Section.id)).all()]


def _report(service: Service, section: Section, summary: str | None, severity: str | None, trend: str | None) -> Report:
    served = versions.for_section(service, section)
    current = state.describe(section, bool(served))
    return Report(
        id=section.id,
        machine=section.machine.name,
        section=section.name,
        machine_type=section.machine.type.name,
        area=section.machine.area,
        **current.model_dump(include={"state", "reason", "alarm_id"}),
        **dict(current.latest or {}),
        muted=bool(section.muted_until and section.muted_until > now()),
        threshold=served.entry.threshold if served else None,
        summary=summary,
        severity=severity,
        trend=trend,
    )
