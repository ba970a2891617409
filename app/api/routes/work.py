from datetime import timedelta
from typing import Annotated

from fastapi import Query
from pydantic import Field

from app.api.access import OPERATE, READ, Caller, Reader, Stethos
from app.api.fields import Id, In, Name, Text, Time
from app.api.routing import new_router
from app.db import lookup
from app.db.base import EPOCH, now
from app.db.tables.work import Failure
from app.work import report, worklist
from models.errors import Refusal

router = new_router("The working week")

_CLOCK_SLACK = timedelta(minutes=15)  # of the browser that gives the time


class Period(In):
    since: Time | None = Field(None, description="Seven days before `until` by default")
    until: Time | None = None
    area: Name | None = None


class FailureIn(In):
    machine: Name
    failed_at: Time = Field(default_factory=now)
    cause: Text | None = None


@router.get("/worklist", dependencies=READ)
def get_worklist(service: Stethos, db: Reader) -> worklist.Worklist:
    """One item for each machine that needs a person: by state and severity, then criticality, then trend."""
    return worklist.of(service, db)


@router.get("/report", dependencies=READ)
def get_report(db: Reader, period: Annotated[Period, Query()]) -> report.Report:
    return report.of(db, period.since, period.until, lambda machine: period.area in (None, machine.area))


@router.post("/failures", status_code=201, dependencies=OPERATE)
def add_failure(service: Stethos, db: Reader, caller: Caller, body: FailureIn) -> report.MissedFailure:
    """Records a failure that no alarm warned of."""
    if not EPOCH < body.failed_at <= now() + _CLOCK_SLACK:
        raise Refusal("That time is in the future, or before 1970. Give the time at which the machine failed.")
    with service.db.write() as writer:
        machine = lookup.machine(writer, body.machine)
        writer.add(failure := Failure(machine=machine, failed_at=body.failed_at, cause=body.cause, by=caller.name))
    return report.described(db, failure)


@router.get("/failures/{id}", dependencies=READ)
def get_failure(db: Reader, id: Id) -> report.MissedFailure:
    return report.described(db, lookup.by_id(db, Failure, id))


@router.delete("/failures/{id}", status_code=204, dependencies=OPERATE)
def delete_failure(service: Stethos, id: Id) -> None:
    lookup.remove(service.db, Failure, id)
