from datetime import datetime, timedelta
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator
from sqlalchemy.orm import Session

from app.api.access import OPERATE, READ, UPLOAD, Reader, Stethos
from app.api.fields import In, MeasuredRpm, Name, RecordedAt
from app.api.routing import new_router
from app.db import lookup
from app.db.base import now
from app.plant import speeds

router = new_router("Machines")

SPEED = "/machines/{machine}/speed"


def _no_switch(value: object) -> object:
    """A run signal that is wired to the speed would be read as 1 rpm."""
    if isinstance(value, bool):
        raise ValueError("A speed is a number. Send true or false as `running`")
    return value


class SpeedIn(In):
    rpm: Annotated[MeasuredRpm, BeforeValidator(_no_switch)] | None = None
    running: bool | None = Field(None, description="Whether the machine should be running")
    time: RecordedAt | None = Field(None, description="With a zone, or in Unix time; the time of arrival by default")
    valid_seconds: float = Field(300, gt=0, le=604_800, description="It is stale after this, unless a newer one comes")
    section: Name | None = Field(None, description="Whose shaft was measured; the first with a set speed by default")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.rpm is None and self.running is None:
            raise ValueError("Give `rpm`, `running` or both")
        return self

    def record(self, db: Session, machine: str, arrived: datetime) -> None:
        point, valid = speeds.OperatingPoint(self.rpm, self.running), timedelta(seconds=self.valid_seconds)
        speeds.record(db, machine, point, self.time or arrived, valid, self.section)


class ReadingOut(BaseModel):
    value: bool | float
    time: datetime
    stale: bool = Field(description="If so, clips do not get it")


class SpeedOut(BaseModel):
    rpm: ReadingOut | None = None
    running: ReadingOut | None = None


@router.post(SPEED, status_code=204, dependencies=UPLOAD)
def add_speed(service: Stethos, machine: Name, body: SpeedIn) -> None:
    """A clip that gives no `rpm` or `running` of its own gets the value of its moment."""
    with service.db.write() as db:
        body.record(db, machine, now())


@router.get(SPEED, dependencies=READ)
def get_speed(db: Reader, machine: Name) -> SpeedOut:
    """The latest values from the plant."""
    out = SpeedOut()
    for reading in speeds.latest(db, lookup.machine(db, machine)):
        value = bool(reading.value) if reading.quantity == "running" else reading.value
        setattr(out, reading.quantity, ReadingOut(value=value, time=reading.time, stale=reading.stale_at <= now()))
    return out


@router.delete(SPEED, status_code=204, dependencies=OPERATE)
def forget_speeds(service: Stethos, machine: Name) -> None:
    """For a machine whose speed no longer comes from the plant. Clips keep the speeds that they got."""
    speeds.forget(service, machine)
