from typing import Annotated, Any

from fastapi import Query
from pydantic import Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.api.access import ADMIN, READ, Reader
from app.api.fields import LARGEST_ID, Id, Name, Out, Page, Paging, Text
from app.api.routes.sections import SECTION
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.access import AuditEntry, Role
from app.db.tables.plant import Machine, Section

router = new_router("Audit")


class AuditOut(Out):
    who: str = Field(description="The person's or the key's name at the time. Only the ids tell namesakes apart")
    role: Role
    key_id: int | None = Field(description="Null for a person, and for the admin key")
    person_id: int | None
    action: str = Field(description="The operation id of the route")
    text: str
    changes: dict[str, Any] | None = Field(description="Each changed field's `[before, after]`")
    machine: str | None = Field(description="Its name at the time")
    section: str | None
    alarm_id: int | None
    clip_id: int | None


class AuditPaging(Paging):
    routine: bool = Field(True, description="If false, uploads, listenings and sign-ins are left out")

    def entries(self, db: Session, *conditions: ColumnElement[bool]) -> Page[AuditOut]:
        query = select(AuditEntry).where(*conditions)
        return self.page(db, query if self.routine else query.where(~AuditEntry.routine), AuditOut.model_validate)


class AuditFilters(AuditPaging):
    machine: Name | None = Field(None, description="By its name now or at the time, so a deleted one is found too")
    section: Name | None = None
    alarm: int | None = Field(None, ge=0, le=LARGEST_ID)
    who: Text | None = None
    person: int | None = Field(None, ge=0, le=LARGEST_ID)
    key: int | None = Field(None, ge=0, le=LARGEST_ID)


@router.get("/admin/audit", dependencies=ADMIN)
def list_audit(db: Reader, filters: Annotated[AuditFilters, Query()]) -> Page[AuditOut]:
    """Who changed what, and who listened to what. Nothing can change or delete an entry."""
    machines = select(Machine.id).filter_by(name=filters.machine)
    sections = select(Section.id).filter_by(name=filters.section)
    narrowings = (
        (filters.machine, (AuditEntry.machine == filters.machine) | AuditEntry.machine_id.in_(machines)),
        (filters.section, (AuditEntry.section == filters.section) | AuditEntry.section_id.in_(sections)),
        (filters.alarm, AuditEntry.alarm_id == filters.alarm),
        (filters.who, AuditEntry.who == filters.who),
        (filters.person, AuditEntry.person_id == filters.person),
        (filters.key, AuditEntry.key_id == filters.key),
    )
    return filters.entries(db, *(condition for value, condition in narrowings if value is not None))


@router.get(f"{SECTION}/audit", dependencies=READ)
def list_section_audit(
    db: Reader, machine: Name, section: Name, paging: Annotated[AuditPaging, Query()]
) -> Page[AuditOut]:
    """What was done to the section, its clips, its alarms and its machine."""
    found = lookup.section(db, machine, section)
    its_machine = (AuditEntry.machine_id == found.machine_id) & AuditEntry.section_id.is_(None)
    return paging.entries(db, (AuditEntry.section_id == found.id) | its_machine)


@router.get("/alarms/{id}/audit", dependencies=READ)
def list_alarm_audit(db: Reader, id: Id, paging: Annotated[AuditPaging, Query()]) -> Page[AuditOut]:
    """Also of an alarm that has been deleted."""
    return paging.entries(db, AuditEntry.alarm_id == id)
