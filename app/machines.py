"""Machine types, machines and sections."""

from typing import Any

from sqlalchemy import exists, select

from app import health, lookup, models, trainings
from app.db.tables import Machine, MachineType, Model, Section
from app.errors import Conflict
from app.service import Service


def add(service: Service, name: str, type_name: str) -> Machine:
    with service.db.write() as db:
        if taken := db.scalar(select(Machine).filter_by(name=name)):
            raise Conflict(
                f"There is already a machine {name!r}, of type {taken.type.name!r}. Use it or choose another name."
            )
        machine_type = db.scalar(select(MachineType).filter_by(name=type_name)) or MachineType(name=type_name)
        db.add(machine := Machine(name=name, type=machine_type))
    return machine


def add_section(service: Service, machine_name: str, name: str, settings: dict[str, Any]) -> Section:
    with service.db.write() as db:
        machine = lookup.machine(db, machine_name)
        if db.scalar(select(Section).filter_by(machine=machine, name=name)):
            raise Conflict(f"Machine {machine_name!r} already has a section {name!r}. Use it or choose another name.")
        db.add(section := Section(machine=machine, name=name, **settings))
    return section


def change_section(service: Service, machine_name: str, name: str, changes: dict[str, Any]) -> Section:
    with service.db.write() as db:
        section = lookup.section(db, machine_name, name)
        changed = {setting for setting, value in changes.items() if getattr(section, setting) != value}
        for setting in changed:
            setattr(section, setting, changes[setting])
        machine_type, served = section.machine.type, models.for_section(service, section)
        if served and "false_alarm_rate" in changed:
            models.publish(service, db, machine_type, served.model.manifest, served.section_keys)
        if served and "channel" in changed:
            trainings.queue_refit(db, machine_type)
        if "silent_after_minutes" in changed:
            health.expect_next_clip(section)
        health.announce(db, section)
    return section


def remove_section(service: Service, machine_name: str, name: str) -> None:
    with service.db.write() as db:
        db.delete(section := lookup.section(db, machine_name, name))
    service.storage.delete_all(f"audio/{section.id}")


def remove(service: Service, name: str) -> None:
    with service.db.write() as db:
        machine = lookup.machine(db, name)
        section_ids = db.scalars(select(Section.id).filter_by(machine_id=machine.id)).all()
        db.delete(machine)
    for section_id in section_ids:
        service.storage.delete_all(f"audio/{section_id}")


def remove_type(service: Service, name: str) -> None:
    with service.db.write() as db:
        machine_type = lookup.machine_type(db, name)
        if db.scalar(select(exists().where(Machine.type_id == machine_type.id))):
            raise Conflict(f"There are machines of type {name!r}. Delete them first.")
        unused = models.parts_only_in(db, Model.type_id == machine_type.id)
        db.delete(machine_type)
    models.discard(service, unused)
