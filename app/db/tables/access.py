"""Keys."""

from datetime import datetime
from typing import Literal

from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.base import Row, owner, table
from app.db.tables.plant import Machine

Role = Literal["device", "viewer", "operator", "admin"]
Purpose = Literal["api", "link", "session"]


class Key(Row):
    __tablename__ = "keys"
    __table_args__ = table()

    name: Mapped[str]
    hash: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role]
    machine_id: Mapped[int | None] = owner("machines.id")
    parent_id: Mapped[int | None] = owner("keys.id")  # a sign-in ends with the key that began it
    root: Mapped[str | None]  # or with the admin key, whose keyed hash this is
    purpose: Mapped[Purpose] = mapped_column(default="api")
    expires_at: Mapped[datetime | None]

    machine: Mapped[Machine | None] = relationship(lazy="joined")
