"""Recipients, the events on their way to them, and the MQTT broker."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.base import Row, owner, table

DeliveryState = Literal["held", "pending", "delivered", "failed"]


class Hook(Row):
    __tablename__ = "hooks"
    __table_args__ = table()

    name: Mapped[str]
    kind: Mapped[Literal["webhook", "apprise"]]
    url: Mapped[str]
    secret: Mapped[str]
    headers: Mapped[dict[str, Any] | None]  # a webhook's own, which are secret too
    choice: Mapped[dict[str, Any] | None]  # what it is told of, where it does not take the default
    dashboard_url: Mapped[str | None]  # where the admin who added it reached Stethos

    delivered_at: Mapped[datetime | None]
    failing_since: Mapped[datetime | None]
    error: Mapped[str | None]


class Delivery(Row):
    __tablename__ = "deliveries"
    __table_args__ = table()

    hook_id: Mapped[int] = owner("hooks.id")
    event: Mapped[dict[str, Any]]
    subject: Mapped[str] = mapped_column(
        index=True, server_default=""
    )  # such as `alarm:7`, whose events keep their order
    state: Mapped[DeliveryState] = mapped_column(default="pending", index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime]
    error: Mapped[str | None]

    hook: Mapped[Hook] = relationship(lazy="joined", innerjoin=True)


class MqttLink(Row):
    """The one row about the MQTT broker."""

    __tablename__ = "mqtt"
    __table_args__ = table()

    url: Mapped[str | None]  # as set in the dashboard, with its credentials
    installation: Mapped[str]  # tells this one from others at the broker
    topics: Mapped[list[Any]] = mapped_column(default=list)  # where the broker may hold a message of ours

    connected: Mapped[bool] = mapped_column(default=False)
    error: Mapped[str | None]
