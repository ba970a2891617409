"""A machine's speed and whether it runs, as the plant's control system tells them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple, get_args

from sqlalchemy import ScalarSelect, bindparam, delete, select
from sqlalchemy.orm import Session, aliased

from app.db import lookup
from app.db.base import Instant, now
from app.db.tables.plant import Machine, Section
from app.db.tables.work import Quantity, Reading
from app.service import Service

KEPT = timedelta(days=7)  # for clips that come late


class OperatingPoint(NamedTuple):
    rpm: float | None = None
    running: bool | None = None


def _latest(machine_id: Any, quantity: Quantity) -> ScalarSelect[int]:
    """The id of the last reading up to the parameter `time`."""
    past = aliased(Reading)
    own = (past.machine_id == machine_id) & (past.quantity == quantity) & (past.time <= _TIME)
    latest = select(past.id).where(own).order_by(past.time.desc(), past.id.desc()).limit(1)
    return latest.correlate_except(past).scalar_subquery()


_TIME = bindparam("time", type_=Instant)
_speed, _running, _measured = aliased(Reading), aliased(Reading), aliased(Section)
_AT = (
    select(_speed.value, Section.rpm / _measured.rpm, _running.value)
    .select_from(Section)
    .outerjoin(_speed, (_speed.id == _latest(Section.machine_id, "rpm")) & (_speed.stale_at > _TIME))
    .outerjoin(_measured, _measured.id == _speed.section_id)
    .outerjoin(_running, (_running.id == _latest(Section.machine_id, "running")) & (_running.stale_at > _TIME))
    .where(Section.id == bindparam("section"))
)
_LATEST = select(Reading).join(Machine, Reading.id.in_([_latest(Machine.id, name) for name in get_args(Quantity)]))


def at(service: Service, section_id: int, time: datetime | None = None) -> OperatingPoint:
    """What was fresh at that time, or now. Shafts behind a gear turn in the ratio of their sections' set speeds."""
    rpm, ratio, running = service.db.row(_AT, section=section_id, time=time or now()) or (None, None, None)
    return OperatingPoint(rpm and rpm * (ratio or 1), None if running is None else bool(running))


def latest(db: Session, machine: Machine | None = None) -> Sequence[Reading]:
    """The last reading of each quantity, fresh or stale, of one machine or of all."""
    return db.scalars(_LATEST.where(Machine.id == machine.id) if machine else _LATEST, {"time": now()}).all()


def record(
    db: Session, machine_name: str, point: OperatingPoint, time: datetime, valid: timedelta, section: str | None
) -> None:
    """`section` is the one whose shaft was measured: by default, the first that has a set speed."""
    machine = lookup.addressed_machine(db, machine_name)
    first = select(Section.id).where(Section.machine == machine, Section.rpm.is_not(None)).order_by(Section.id)
    measured = lookup.addressed(db, machine_name, section).id if section else db.scalar(first.limit(1))
    for quantity, value in point._asdict().items():
        if value is not None:
            own = {"machine_id": machine.id, "quantity": quantity}
            db.execute(delete(Reading).filter_by(**own).where(Reading.time < now() - KEPT))
            db.add(Reading(**own, value=float(value), time=time, stale_at=time + valid, section_id=measured))


def forget(service: Service, machine_name: str) -> None:
    with service.db.write() as db:
        db.execute(delete(Reading).filter_by(machine_id=lookup.machine(db, machine_name).id))
