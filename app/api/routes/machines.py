from typing import Annotated

from fastapi import Query
from pydantic import Field
from sqlalchemy import select

from app.api.access import ADMIN, OPERATE, READ, Reader, Stethos
from app.api.fields import In, Name, Out, Page, Paging, unchanged, via
from app.api.filters import ByType
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.plant import Criticality, Machine, MachineType
from app.plant import machines, names
from app.service import Service

router = new_router("Machines")


class MachineTypeOut(Out):
    name: str
    model_id: int | None = Field(description="The model that serves")


class MachineIn(In):
    name: Name = Field(examples=["P-101"])
    type: Name = Field(examples=["pump"])
    area: Name | None = Field(None, examples=["Boiler house"])
    criticality: Criticality = "medium"


class MachineOut(Out):
    name: str
    type: str = via("type", "name")
    area: str | None
    criticality: Criticality


class MachineChanges(In):
    name: Name = unchanged("Recorders that still send to the old name keep working")
    type: Name = unchanged("A new name makes a new type")
    area: Name | None = None
    criticality: Criticality = unchanged("How much its failure would cost")


class SavedMachine(MachineOut):
    warning: str | None = Field(None, description="Of a near-identical name")


def _saved(service: Service, machine: Machine) -> SavedMachine:
    with service.db.read() as db:
        return SavedMachine.model_validate(machine).model_copy(update={"warning": names.of_machine(db, machine)})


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
def add_machine(service: Stethos, body: MachineIn) -> SavedMachine:
    """A new type comes with its first machine."""
    return _saved(service, machines.add(service, body.name, body.type, body.area, body.criticality))


@router.get("/machines", dependencies=READ)
def list_machines(db: Reader, filters: Annotated[ByType, Query()]) -> Page[MachineOut]:
    return filters.page(db, filters.of(db, Machine), MachineOut.model_validate)


@router.get("/machines/{machine}", dependencies=READ)
def get_machine(db: Reader, machine: Name) -> MachineOut:
    return MachineOut.model_validate(lookup.machine(db, machine))


@router.patch("/machines/{machine}", dependencies=OPERATE)
def change_machine(service: Stethos, machine: Name, body: MachineChanges) -> SavedMachine:
    """Renames it, or changes its type, area or criticality. Its history stays, and its sections stay watched."""
    return _saved(service, machines.change(service, machine, body.model_dump(exclude_unset=True)))


@router.delete("/machines/{machine}", status_code=204, dependencies=ADMIN)
def delete_machine(service: Stethos, machine: Name) -> None:
    """Deletes its sections, clips, audio and scores too."""
    machines.remove(service, machine)
