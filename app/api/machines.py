from typing import Annotated

from fastapi import Query
from pydantic import Field
from sqlalchemy import select

from app import lookup, machines
from app.api.access import ADMIN, OPERATE, READ, Reader, Stethos
from app.api.fields import In, Name, Out, Page, Paging, via
from app.api.filters import ByType
from app.api.routing import new_router
from app.db.tables import Machine, MachineType, Section

router = new_router("Machines")

SECTION = "/machines/{machine}/sections/{section}"


class MachineTypeOut(Out):
    name: str
    model_id: int | None = Field(description="The model that serves")


class MachineIn(In):
    name: Name = Field(examples=["P-101"])
    type: Name = Field(examples=["pump"])


class MachineOut(Out):
    name: str
    type: str = via("type", "name")


class SectionIn(In):
    name: Name = Field(examples=["inlet"])


class SectionChange(In):
    false_alarm_rate: float = Field(
        0.05, ge=0.0001, le=0.25, description="The share of healthy clips that may be flagged"
    )


class SectionOut(Out):
    name: str
    machine: str = via("machine", "name")
    machine_type: str = via("machine", "type", "name")
    false_alarm_rate: float


@router.get("/machine-types", dependencies=READ)
def list_machine_types(db: Reader, paging: Annotated[Paging, Query()]) -> Page[MachineTypeOut]:
    return paging.page(db, select(MachineType), MachineTypeOut.model_validate)


@router.get("/machine-types/{name}", dependencies=READ)
def get_machine_type(db: Reader, name: Name) -> MachineTypeOut:
    return MachineTypeOut.model_validate(lookup.machine_type(db, name))


@router.delete("/machine-types/{name}", status_code=204, dependencies=ADMIN)
def delete_machine_type(service: Stethos, name: Name) -> None:
    """Deletes a type that has no machines, with its models and trainings."""
    machines.remove_type(service, name)


@router.post("/machines", status_code=201, dependencies=OPERATE)
def add_machine(service: Stethos, body: MachineIn) -> MachineOut:
    """A new type comes with its first machine."""
    return MachineOut.model_validate(machines.add(service, body.name, body.type))


@router.get("/machines", dependencies=READ)
def list_machines(db: Reader, filters: Annotated[ByType, Query()]) -> Page[MachineOut]:
    return filters.page(db, filters.of(db, Machine), MachineOut.model_validate)


@router.get("/machines/{machine}", dependencies=READ)
def get_machine(db: Reader, machine: Name) -> MachineOut:
    return MachineOut.model_validate(lookup.machine(db, machine))


@router.delete("/machines/{machine}", status_code=204, dependencies=ADMIN)
def delete_machine(service: Stethos, machine: Name) -> None:
    """Deletes its sections, clips, audio and scores too."""
    machines.remove(service, machine)


@router.post("/machines/{machine}/sections", status_code=201, dependencies=OPERATE)
def add_section(service: Stethos, machine: Name, body: SectionIn) -> SectionOut:
    return SectionOut.model_validate(machines.add_section(service, machine, body.name))


@router.get("/sections", dependencies=READ)
def list_all_sections(db: Reader, paging: Annotated[Paging, Query()]) -> Page[SectionOut]:
    return paging.page(db, select(Section), SectionOut.model_validate)


@router.get("/machines/{machine}/sections", dependencies=READ)
def list_sections(db: Reader, machine: Name, paging: Annotated[Paging, Query()]) -> Page[SectionOut]:
    return paging.page(db, select(Section).filter_by(machine=lookup.machine(db, machine)), SectionOut.model_validate)


@router.get(SECTION, dependencies=READ)
def get_section(db: Reader, machine: Name, section: Name) -> SectionOut:
    return SectionOut.model_validate(lookup.section(db, machine, section))


@router.patch(SECTION, dependencies=OPERATE)
def change_section(service: Stethos, machine: Name, section: Name, body: SectionChange) -> SectionOut:
    """Changes the settings that are sent. A new false-alarm rate serves at once, as a new model."""
    return SectionOut.model_validate(
        machines.change_section(service, machine, section, body.model_dump(exclude_unset=True))
    )


@router.delete(SECTION, status_code=204, dependencies=ADMIN)
def delete_section(service: Stethos, machine: Name, section: Name) -> None:
    """Deletes its clips, audio and scores too."""
    machines.remove_section(service, machine, section)
