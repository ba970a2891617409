"""What holds for the whole installation."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.db.base import Row, table


class Site(Row):
    """The one row of what holds for the whole installation."""

    __tablename__ = "site"
    __table_args__ = table()

    retention_days: Mapped[float | None]
    retained_to: Mapped[int] = mapped_column(default=0)  # the clip up to which retention has looked
    checked_at: Mapped[datetime | None]
    stored_bytes: Mapped[int] = mapped_column(default=0)
    bytes_per_day: Mapped[int] = mapped_column(default=0)
    disk_low: Mapped[bool] = mapped_column(default=False)


class Worker(Row):
    __tablename__ = "workers"
    __table_args__ = table()

    name: Mapped[str] = mapped_column(unique=True)
    queue: Mapped[str]
    seen_at: Mapped[datetime]
