"""What holds for the whole installation."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from app.db.base import Row, sparse, table
from app.db.tables.plant import Clip


class Site(Row):
    """The one row of what holds for the whole installation. Its creation time also tells installations apart."""

    __tablename__ = "site"
    __table_args__ = table()

    retention_days: Mapped[float | None]
    checked_at: Mapped[datetime | None]
    stored_bytes: Mapped[int] = mapped_column(default=0)
    bytes_per_day: Mapped[int] = mapped_column(default=0)
    disk_low: Mapped[bool] = mapped_column(default=False)
    storage_fault: Mapped[str | None]  # what the last sweep met

    outage: Mapped[str | None]  # as it was announced, while it lasts
    outage_since: Mapped[datetime | None]
    heartbeat_url: Mapped[str | None]
    heartbeat_at: Mapped[datetime | None]  # the last attempt
    heartbeat_error: Mapped[str | None]


class Orphan(Row):
    """A file that the sweep is deleting, or has deleted. No row may come to name it."""

    __tablename__ = "orphans"
    __table_args__ = table(Index(None, "created_at"))

    key: Mapped[str] = mapped_column(unique=True)


class LeaseRow(Row):
    __tablename__ = "leases"
    __table_args__ = table()

    name: Mapped[str] = mapped_column(unique=True)
    holder: Mapped[str]
    expires_at: Mapped[datetime]


class Worker(Row):
    __tablename__ = "workers"
    __table_args__ = table()

    name: Mapped[str] = mapped_column(unique=True)
    queue: Mapped[str]
    seen_at: Mapped[datetime]


# For the sweep, and for retention.
sparse("ix_clips_audio", "audio IS NOT NULL", Clip.audio)
sparse("ix_clips_routine", "audio IS NOT NULL AND label IS NULL", Clip.id)
