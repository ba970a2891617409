"""Find rows, or say which one is missing."""

from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager

from app.db.base import Row
from app.db.tables.plant import Machine, MachineType, Section
from app.errors import NotFound

Found = TypeVar("Found", bound=Row)


def by_id(db: Session, kind: type[Found], id: int) -> Found:
    if row := db.get(kind, id):
        return row
    raise NotFound(f"There is no {kind.__name__.lower()} {id}. List the {kind.__tablename__} to find the right id.")


def machine_type(db: Session, name: str) -> MachineType:
    if row := db.scalar(select(MachineType).filter_by(name=name)):
        return row
    raise NotFound(f"There is no machine type {name!r}. Add a machine of that type, or see GET /api/v1/machine-types.")


def machine(db: Session, name: str) -> Machine:
    if row := db.scalar(select(Machine).filter_by(name=name)):
        return row
    raise NotFound(f"There is no machine {name!r}. Check the name, or add it with POST /api/v1/machines.")


def section(db: Session, machine_name: str, name: str) -> Section:
    query = select(Section).join(Section.machine).where(Machine.name == machine_name, Section.name == name)
    if row := db.scalar(query.options(contains_eager(Section.machine))):
        return row
    machine(db, machine_name)
    raise NotFound(f"Machine {machine_name!r} has no section {name!r}. Check the name, or add the section first.")
