"""What the plant and its people tell Stethos: readings of speed, notes on alarms, and failures that it missed."""

from datetime import datetime
from typing import Literal

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, column_property, mapped_column, relationship

from app.db.base import Row, owner, table
from app.db.tables.plant import Machine

Quantity = Literal["rpm", "running"]


class Reading(Row):
    """A value from the plant's control system."""

    __tablename__ = "readings"
    __table_args__ = table(Index(None, "machine_id", "quantity", "time"))

    machine_id: Mapped[int] = owner("machines.id", index=False)
    quantity: Mapped[Quantity]
    value: Mapped[float]
    time: Mapped[datetime]
    stale_at: Mapped[datetime]
    section_id: Mapped[int | None]  # whose shaft was measured; no foreign key, which would need an index


class Note(Row):
    __tablename__ = "notes"
    __table_args__ = table()

    alarm_id: Mapped[int] = owner("alarms.id")
    by: Mapped[str | None]  # unknown for some notes of earlier releases
    text: Mapped[str]
    photo: Mapped[bytes | None] = mapped_column(deferred=True)  # a small JPEG; here, every backup holds it
    has_photo: Mapped[bool] = column_property(photo.is_not(None), expire_on_flush=False)


class Failure(Row):
    """One that no alarm warned of."""

    __tablename__ = "failures"
    __table_args__ = table()

    machine_id: Mapped[int] = owner("machines.id")
    failed_at: Mapped[datetime]
    cause: Mapped[str | None]
    by: Mapped[str]

    machine: Mapped[Machine] = relationship(lazy="joined", innerjoin=True)
