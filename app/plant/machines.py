"""Machine types, machines and sections."""

import time
from typing import Any

from sqlalchemy import delete, exists, func, select
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.tables.learning import Model
from app.db.tables.monitoring import Score
from app.db.tables.plant import Clip, Machine, MachineType, Section
from app.errors import Conflict
from app.learning import trainings, versions
from app.monitoring import state
from app.service import Service

_AT_ONCE = 20_000  # rows
_PAUSE = 0.11  # seconds; other processes try for SQLite's lock every 0.1


def add(service: Service, name: str, type_name: str, area: str | None = None) -> Machine:
    with service.db.write() as db:
        if taken := db.scalar(select(Machine).filter_by(name=name)):
            raise Conflict(
                f"There is already a machine {name!r}, of type {taken.type.name!r}. Use it or choose another name."
            )
        machine_type = db.scalar(select(MachineType).filter_by(name=type_name)) or MachineType(name=type_name)
        db.add(machine := Machine(name=name, type=machine_type, area=area))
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
        if "channel" in changed and section.channel:
            _check_channel(db, section, section.channel)
        machine_type, served = section.machine.type, versions.for_section(service, section)
        if served and "false_alarm_rate" in changed:
            versions.publish(service, db, machine_type, served.model.manifest, served.section_keys)
        if served and "channel" in changed:
            trainings.queue_refit(db, machine_type)
        if "silent_after_minutes" in changed:
            state.expect_next_clip(section)
        state.announce(db, section)
    return section


def _check_channel(db: Session, section: Section, channel: int) -> None:
    """Mono clips serve for any channel."""
    normals = select(func.max(Clip.channels)).filter_by(
        section_id=section.id, baseline=section.baseline, label="normal"
    )
    if 1 < (most := db.scalar(normals) or 0) < channel:
        raise Conflict(
            f"The normal clips have only {most} channels. Choose one of them, or start a new baseline first."
        )


def remove_section(service: Service, machine_name: str, name: str) -> None:
    with service.db.read() as db:
        id = lookup.section(db, machine_name, name).id
    _empty(service, id)
    with service.db.write() as db:
        db.delete(lookup.by_id(db, Section, id))
    service.storage.delete_all(f"audio/{id}")


def remove(service: Service, name: str) -> None:
    with service.db.read() as db:
        own = select(Section.id).filter_by(machine_id=(id := lookup.machine(db, name).id))
        section_ids = db.scalars(own).all()
    for section_id in section_ids:
        _empty(service, section_id)
    with service.db.write() as db:
        section_ids = db.scalars(own).all()
        db.delete(lookup.by_id(db, Machine, id))
    for section_id in section_ids:
        service.storage.delete_all(f"audio/{section_id}")


def _empty(service: Service, section_id: int) -> None:
    """A long history goes bit by bit, so that other sections' uploads get their turns meanwhile."""
    for table in (Score, Clip):
        some = select(table.id).filter_by(section_id=section_id).limit(_AT_ONCE)
        while True:
            with service.db.write() as db:
                gone = db.connection().execute(delete(table).where(table.id.in_(some))).rowcount
            if gone < _AT_ONCE:
                break
            time.sleep(_PAUSE)


def remove_type(service: Service, name: str) -> None:
    with service.db.write() as db:
        machine_type = lookup.machine_type(db, name)
        if db.scalar(select(exists().where(Machine.type_id == machine_type.id))):
            raise Conflict(f"There are machines of type {name!r}. Delete them first.")
        unused = versions.parts_only_in(db, Model.type_id == machine_type.id)
        db.delete(machine_type)
    versions.discard(service, unused)
