from datetime import datetime
from typing import Annotated, Any

from fastapi import Query
from pydantic import AliasPath, Field
from sqlalchemy import select
from sqlalchemy.orm import selectinload

from app.api.access import ADMIN, OPERATE, READ, Caller, Reader, Stethos
from app.api.fields import Id, In, Out, Page, Paging, Text, via
from app.api.filters import BySection
from app.api.routes.scores import ScoreOut
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.diagnosis import Severity, Trend
from app.db.tables.monitoring import Alarm, AlarmVerdict, Score, its_scores
from app.monitoring import alarms

router = new_router("Alarms")


class Remark(In):
    note: Text | None = None


class Resolution(Remark):
    verdict: AlarmVerdict | None = Field(
        None,
        description="`fault` labels its clips faulty, and the section is a `known fault` until it sounds healthy. "
        "`normal` and `off` (it was switched off) label them so, and refit",
    )
    cause: Text | None = None


class AlarmChanges(In):
    assignee: Annotated[Text, Field(max_length=100)] | None = Field(None, description="Who has it")
    work_order: Annotated[Text, Field(max_length=100)] | None = Field(None, description="In the maintenance system")


def _diagnosed(name: str, meaning: str) -> Any:
    return Field(None, validation_alias=AliasPath("diagnosis", name), description=f"{meaning}; null until diagnosed")


class AlarmOut(Out):
    machine: str = via("section", "machine", "name")
    section: str = via("section", "name")
    evidence_since: datetime = Field(description="The first sign")
    raised_at: datetime
    ended_at: datetime | None = Field(description="When the sound returned to normal, or somebody resolved it")
    peak: float = Field(description="The highest of its scores")
    peak_score_id: int | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    resolved_at: datetime | None
    resolved_by: str | None
    verdict: AlarmVerdict | None
    cause: str | None
    note: str | None = Field(description="The latest of its notes")
    assignee: str | None
    work_order: str | None
    summary: str | None = _diagnosed("summary", "What is wrong, in a sentence")
    severity: Severity | None = _diagnosed("severity", "The highest grade that it has reached")
    trend: Trend | None = _diagnosed("trend", "Of its scores")
    doubling_hours: float | None = _diagnosed("doubling_hours", "If its scores are rising")
    source_alarm_id: int | None = _diagnosed("source_alarm_id", "Another alarm, which this one probably only hears")


class AlarmFilters(BySection):
    resolved: bool | None = None


@router.get("/alarms", dependencies=READ)
def list_alarms(db: Reader, filters: Annotated[AlarmFilters, Query()]) -> Page[AlarmOut]:
    query = filters.of(db, Alarm).options(selectinload(Alarm.diagnosis))
    if filters.resolved is not None:
        query = query.where(Alarm.resolved_at.is_not(None) if filters.resolved else Alarm.resolved_at.is_(None))
    return filters.page(db, query, AlarmOut.model_validate)


@router.get("/alarms/{id}", dependencies=READ)
def get_alarm(db: Reader, id: Id) -> AlarmOut:
    return AlarmOut.model_validate(lookup.by_id(db, Alarm, id))


@router.patch("/alarms/{id}", dependencies=OPERATE)
def change_alarm(service: Stethos, id: Id, body: AlarmChanges) -> AlarmOut:
    with service.db.write() as db:
        alarm = lookup.by_id(db, Alarm, id)
        for name, value in body.model_dump(exclude_unset=True).items():
            setattr(alarm, name, value or None)
        return AlarmOut.model_validate(alarm)


@router.get("/alarms/{id}/scores", dependencies=READ)
def list_evidence(db: Reader, id: Id, paging: Annotated[Paging, Query()]) -> Page[ScoreOut]:
    """The flagged scores that it rests on."""
    own = select(Score.id).where(its_scores(lookup.by_id(db, Alarm, id)))  # apart, so that it is sought by time
    return paging.page(db, select(Score).where(Score.id.in_(own.correlate(None))), ScoreOut.model_validate)


@router.post("/alarms/{id}/acknowledge", dependencies=OPERATE)
def acknowledge_alarm(service: Stethos, caller: Caller, id: Id, body: Remark | None = None) -> AlarmOut:
    return AlarmOut.model_validate(alarms.acknowledge(service, id, caller.name, body.note if body else None))


@router.post("/alarms/{id}/resolve", dependencies=OPERATE)
def resolve_alarm(service: Stethos, caller: Caller, id: Id, body: Resolution | None = None) -> AlarmOut:
    body = body or Resolution()
    return AlarmOut.model_validate(alarms.resolve(service, id, caller.name, body.verdict, body.cause, body.note))


@router.post("/alarms/{id}/reopen", dependencies=OPERATE)
def reopen_alarm(service: Stethos, id: Id) -> AlarmOut:
    """Undoes the resolution, with the labels that it gave."""
    return AlarmOut.model_validate(alarms.reopen(service, id))


@router.delete("/alarms/{id}", status_code=204, dependencies=ADMIN)
def delete_alarm(service: Stethos, id: Id) -> None:
    alarms.remove(service, id)
