"""Each section's state, as other systems get it."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db.base import now
from app.db.tables.diagnosis import AlarmDiagnosis
from app.db.tables.monitoring import Score
from app.db.tables.plant import Section
from app.learning import versions
from app.monitoring import state
from app.service import Service
from models.sound.vibration.zones import Zone
from models.types import Status

_LATEST = select(func.max(Score.id)).where(
    Score.section_id == Section.id, Score.recorded_at == Section.counted_to, ~Score.trial
)
_VIBRATION = select(Score.section_id, Score.zone, Score.indicators).where(
    Score.id.in_(select(_LATEST.correlate(Section).scalar_subquery()).select_from(Section))
)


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
    zone: Zone | None = None
    velocity_rms: float | None = None  # of the highest channel
    indicators: list[dict[str, Any]] | None = None
    # Of the alarm that is sounding:
    alarm_id: int | None
    summary: str | None
    severity: str | None
    trend: str | None


def of_all(service: Service, db: Session) -> list[Report]:
    diagnosis = AlarmDiagnosis.summary, AlarmDiagnosis.severity, AlarmDiagnosis.trend
    query = select(Section, *diagnosis).outerjoin(AlarmDiagnosis, AlarmDiagnosis.alarm_id == Section.alarm_id)
    reports = {row[0].id: _report(service, *row) for row in db.execute(query.order_by(Section.id)).all()}
    for id, zone, indicators in db.execute(_VIBRATION):
        if report := reports.get(id):
            report.zone, report.indicators = zone, indicators
            report.velocity_rms = max(
                filter(None, (axis.get("velocity_rms") for axis in indicators or ())), default=None
            )
    return list(reports.values())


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
