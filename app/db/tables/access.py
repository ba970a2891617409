"""People, keys, and the log of what they did."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.base import Row, owner, table
from app.db.tables.plant import Machine

Role = Literal["device", "viewer", "operator", "admin"]
Purpose = Literal["api", "link", "session"]


class Person(Row):
    """Somebody who has come through OpenID Connect. None is ever deleted, since the log names them by id."""

    __tablename__ = "people"
    __table_args__ = table(UniqueConstraint("issuer", "subject"))

    issuer: Mapped[str]
    subject: Mapped[str]
    blocked: Mapped[bool] = mapped_column(default=False)

    # As of their last sign-in:
    seen_at: Mapped[datetime]
    name: Mapped[str]
    email: Mapped[str | None]
    groups: Mapped[list[Any]]
    role: Mapped[Role | None]


class Key(Row):
    __tablename__ = "keys"
    __table_args__ = table()

    name: Mapped[str]
    hash: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role]
    machine_id: Mapped[int | None] = owner("machines.id")
    parent_id: Mapped[int | None] = owner("keys.id")  # a sign-in ends with the key that began it
    root: Mapped[str | None]  # or with the admin key, whose keyed hash this is
    person_id: Mapped[int | None]  # or it is a person's, and no key began it
    purpose: Mapped[Purpose] = mapped_column(default="api")
    expires_at: Mapped[datetime | None]

    machine: Mapped[Machine | None] = relationship(lazy="joined")


class AuditEntry(Row):
    """Triggers refuse to change or delete one. It has no foreign keys, since it outlives its subject."""

    __tablename__ = "audit"
    __table_args__ = table()

    who: Mapped[str]
    role: Mapped[Role]
    key_id: Mapped[int | None]
    person_id: Mapped[int | None]  # the admin key has neither
    action: Mapped[str]
    text: Mapped[str]
    changes: Mapped[dict[str, Any] | None]  # each field's [before, after]
    routine: Mapped[bool] = mapped_column(default=False)  # an upload, a listening or a sign-in

    # What it is about, with the names of the time:
    machine: Mapped[str | None]
    section: Mapped[str | None]
    machine_id: Mapped[int | None] = mapped_column(index=True)
    section_id: Mapped[int | None] = mapped_column(index=True)
    alarm_id: Mapped[int | None] = mapped_column(index=True)
    clip_id: Mapped[int | None]
