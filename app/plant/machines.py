"""Machine types, machines and sections."""

import time
from typing import Any

from sqlalchemy import delete, exists, func, null, select
from sqlalchemy.orm import Session

from app.archive import clips
from app.db import lookup
from app.db.tables.learning import Model
from app.db.tables.monitoring import Score
from app.db.tables.plant import (
    SENSOR_SETTINGS,
    Clip,
    Criticality,
    FormerName,
    Machine,
    MachineType,
    Section,
    section_path,
)
from app.errors import Conflict
from app.infra import orphans
from app.learning import rates, trainings, versions
from app.monitoring import monitor
from app.service import Service
from gateway.plurals import plural

_BATCH = 5_000  # rows; on a full disk, a transaction has little room
_PAUSE = 0.11  # seconds; other processes try for SQLite's lock every 0.1


def add(
    service: Service, name: str, type_name: str, area: str | None = None, criticality: Criticality = "medium"
) -> Machine:
    with service.db.write() as db:
        return create(db, name, type_name, area=area, criticality=criticality)


def create(db: Session, name: str, type_name: str, **facts: Any) -> Machine:
    _check_free(db, name)
    db.add(machine := Machine(name=name, type=_type(db, type_name), **facts))
    return machine


def change(service: Service, name: str, changes: dict[str, Any]) -> Machine:
    with service.db.write() as db:
        update(db, machine := lookup.machine(db, name), changes)
    return machine


def update(db: Session, machine: Machine, changes: dict[str, Any]) -> None:
    """Its history and its fits go by ids, so it stays monitored."""
    machine.area = changes.get("area", machine.area)
    machine.criticality = changes.get("criticality", machine.criticality)
    if (new_name := changes.get("name", machine.name)) != machine.name:
        _check_free(db, new_name)
        for section in db.scalars(select(Section).filter_by(machine=machine)).all():
            _check_free_section(db, new_name, section.name)
            _keep_former_name(db, section)
        machine.name = new_name
    if (type_name := changes.get("type", machine.type.name)) != (old_type := machine.type).name:
        machine.type = _type(db, type_name)
        db.flush()
        versions.retyped(db, machine, old_type)
        trainings.refit_if_trained(db, machine.type)


def _type(db: Session, name: str) -> MachineType:
    return db.scalar(select(MachineType).filter_by(name=name)) or MachineType(name=name)


def _check_free(db: Session, name: str) -> None:
    if taken := db.scalar(select(Machine).filter_by(name=name)):
        raise Conflict(
            f"There is already a machine {name!r}, of type {taken.type.name!r}. Use it or choose another name."
        )


def _check_free_section(db: Session, machine_name: str, name: str) -> None:
    """A bundle knows a section by its path, and with slashes in names, two could have the same."""
    parts = section_path(machine_name, name).split("/")
    for cut in range(1, len(parts)):
        machine, section = "/".join(parts[:cut]), "/".join(parts[cut:])
        if db.scalar(select(Section.id).join(Section.machine).where(Machine.name == machine, Section.name == section)):
            raise Conflict(f"Machine {machine!r} already has a section {section!r}. Use it or choose another name.")


def _keep_former_name(db: Session, section: Section) -> None:
    address = {"machine": section.machine.name, "section": section.name}
    db.execute(delete(FormerName).filter_by(**address))
    db.add(FormerName(section_id=section.id, **address))


def add_section(service: Service, machine_name: str, name: str, settings: dict[str, Any]) -> Section:
    with service.db.write() as db:
        return create_section(db, lookup.machine(db, machine_name), name, settings)


def create_section(db: Session, machine: Machine, name: str, settings: dict[str, Any]) -> Section:
    _check_free_section(db, machine.name, name)
    db.execute(delete(FormerName).filter_by(machine=machine.name, section=name))  # its recorders are this one's now
    db.add(section := Section(machine=machine, name=name, **settings))
    db.flush()
    _check_channels(db, section)
    return section


def change_section(service: Service, machine_name: str, name: str, changes: dict[str, Any]) -> Section:
    rated = rates.prepare(service, machine_name, name, changes.get("false_alarm_rate"))
    with service.db.write() as db:
        section = lookup.section(db, machine_name, name)
        if "false_alarm_rate" in update_section(db, section, changes):
            rates.publish(db, section, rated)
    return section


def update_section(db: Session, section: Section, changes: dict[str, Any]) -> set[str]:
    """Gives the settings that have changed. The caller publishes a new false-alarm rate."""
    served = section.key in versions.watches(versions.serving(db, section.machine.type))
    changed = {setting for setting, value in changes.items() if getattr(section, setting) != value}
    for setting in changed - {"name"}:
        setattr(section, setting, changes[setting])
    if changed.intersection(SENSOR_SETTINGS):
        section.found_direction = None
        _check_channels(db, section)
    if (served or section.unwatched_for) and changed & {*SENSOR_SETTINGS, "rpm"}:
        trainings.refit_if_trained(db, section.machine.type)
    if "name" in changed:
        _check_free_section(db, section.machine.name, changes["name"])
        _keep_former_name(db, section)
        section.name = changes["name"]
    monitor.settings_changed(db, section)
    return changed


def _check_channels(db: Session, section: Section) -> None:
    """The sensor must suit the healthy clips. Mono ones serve for any chosen channel."""
    sensor = section.sensor
    normals = select(func.max(Clip.channels)).filter_by(
        section_id=section.id, baseline=section.baseline, label="normal"
    )
    most = db.scalar(normals) or 0
    if sensor.array and most not in (0, len(sensor.array.positions)):
        raise Conflict(
            f"The array has {len(sensor.array.positions)} channels, and the healthy clips have {most}. Correct its "
            "positions, or start a new baseline first."
        )
    if 1 < most < (sensor.channel or 0) or (sensor.reference_channel and 0 < most < max(2, sensor.reference_channel)):
        raise Conflict(
            f"The healthy clips have only {plural(most, 'channel')}. Choose one of them, or start a new baseline first."
        )


def remove_section(service: Service, machine_name: str, name: str) -> None:
    with service.db.read() as db:
        id = lookup.section(db, machine_name, name).id
    _empty(service, id)
    with service.db.write() as db:
        monitor.section_deleted(db, section := lookup.by_id(db, Section, id))
        audio = db.scalars(select(Clip.audio).filter_by(section_id=id)).all()
        db.delete(section)
    clips.delete_audio(service, *audio)


def remove(service: Service, name: str) -> None:
    with service.db.read() as db:
        own = select(Section.id).filter_by(machine_id=(id := lookup.machine(db, name).id))
        section_ids = db.scalars(own).all()
    for section_id in section_ids:
        _empty(service, section_id)
    with service.db.write() as db:
        for section_id in db.scalars(own).all():
            monitor.section_deleted(db, db.get_one(Section, section_id))
        audio = db.scalars(select(Clip.audio).where(Clip.section_id.in_(own))).all()
        db.delete(lookup.by_id(db, Machine, id))
    clips.delete_audio(service, *audio)


def _empty(service: Service, section_id: int) -> None:
    """A long history goes in batches, so that uploads get the write lock. The last batch goes with the section."""
    rested = time.monotonic()
    for table, audio in ((Score, null()), (Clip, Clip.audio)):
        its = select(table.id).filter_by(section_id=section_id)
        while True:
            with service.db.write() as db:
                if not db.scalar(its.offset(_BATCH).limit(1)):
                    break
                some = delete(table).where(table.id.in_(its.limit(_BATCH)))
                keys = db.connection().scalars(some.returning(audio)).all()
            clips.delete_audio(service, *keys)
            if service.db.is_sqlite and time.monotonic() - rested > _PAUSE:
                time.sleep(_PAUSE)
                rested = time.monotonic()


def remove_type(service: Service, name: str) -> None:
    with service.db.write() as db:
        machine_type = lookup.machine_type(db, name)
        if db.scalar(select(exists().where(Machine.type_id == machine_type.id))):
            raise Conflict(f"There are machines of type {name!r}. Delete them first.")
        versions.check_not_lent(db, Model.type_id == machine_type.id)
        db.delete(machine_type)
        orphans.sweep_soon(db)
