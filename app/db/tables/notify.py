"""Recipients, and the events on their way to them."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.base import Row, owner, table


class Hook(Row):
    __tablename__ = "hooks"
    __table_args__ = table()

    name: Mapped[str]
    kind: Mapped[Literal["webhook", "apprise"]]
    url: Mapped[str]
    secret: Mapped[str]


class Delivery(Row):
    __tablename__ = "deliveries"
    __table_args__ = table()

    hook_id: Mapped[int] = owner("hooks.id")
    event: Mapped[dict[str, Any]]
    state: Mapped[Literal["pending", "delivered", "failed"]] = mapped_column(default="pending", index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime]
    error: Mapped[str | None]

    hook: Mapped[Hook] = relationship(lazy="joined", innerjoin=True)
