"""Find rows, or say which one is missing."""

from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager

from app.db import Database
from app.db.base import Row
from app.db.tables.plant import FormerName, Machine, MachineType, Section
from app.errors import NotFound

Found = TypeVar("Found", bound=Row)


def by_id(db: Session, kind: type[Found], id: int) -> Found:
    if row := db.get(kind, id):
        return row
    raise NotFound(f"There is no {kind.__name__.lower()} {id}. List the {kind.__tablename__} to find the right id.")


def remove(database: Database, kind: type[Row], id: int) -> None:
    with database.write() as db:
        db.delete(by_id(db, kind, id))


def machine_type(db: Session, name: str) -> MachineType:
    if row := db.scalar(select(MachineType).filter_by(name=name)):
        return row
    raise NotFound(f"There is no machine type {name!r}. Check the name, or add a machine of that type.")


def machine(db: Session, name: str) -> Machine:
    if row := db.scalar(select(Machine).filter_by(name=name)):
        return row
    raise NotFound(f"There is no machine {name!r}. Check the name, or add the machine. Use `POST /api/v1/machines`.")


def addressed_machine(db: Session, name: str) -> Machine:
    """The machine that a reading is for, which may have been renamed."""
    renamed = select(Machine).join(Section).join(FormerName).where(FormerName.machine == name).limit(1)
    return db.scalar(select(Machine).filter_by(name=name)) or db.scalar(renamed) or machine(db, name)


def section(db: Session, machine_name: str, name: str) -> Section:
    if row := _section(db, machine_name, name):
        return row
    if row := _renamed(db, machine_name, name):
        raise NotFound(f"{machine_name} / {name} has been renamed. It is now {row.title}.")
    machine(db, machine_name)
    raise NotFound(f"Machine {machine_name!r} has no section {name!r}. Check the name, or add the section first.")


def addressed(db: Session, machine_name: str, name: str) -> Section:
    """The section that an upload is for. A rename must not cut off a recorder that knows only the old name."""
    return _section(db, machine_name, name) or _renamed(db, machine_name, name) or section(db, machine_name, name)


def _section(db: Session, machine_name: str, name: str) -> Section | None:
    query = select(Section).join(Section.machine).where(Machine.name == machine_name, Section.name == name)
    return db.scalar(query.options(contains_eager(Section.machine)))


def _renamed(db: Session, machine_name: str, name: str) -> Section | None:
    former = (FormerName.machine == machine_name) & (FormerName.section == name)
    return db.scalar(select(Section).join(FormerName).where(former))
