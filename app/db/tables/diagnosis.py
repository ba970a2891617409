"""What is wrong with a machine in alarm, and how badly. It outlives the alarm's audio."""

from datetime import datetime
from typing import Any, Literal, get_args

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from app.db.base import Row, owner, table

Severity = Literal["low", "moderate", "high", "severe"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Trend = Literal["steady", "rising", "falling"]


class AlarmDiagnosis(Row):
    __tablename__ = "diagnoses"
    __table_args__ = table(UniqueConstraint("alarm_id"))

    alarm_id: Mapped[int] = owner("alarms.id", index=False)
    summary: Mapped[str]

    # From its scores:
    severity: Mapped[Severity]  # the highest that it has reached
    announced: Mapped[Severity]  # the highest that was announced
    times_threshold: Mapped[float | None]
    trend: Mapped[Trend | None]  # None while there are too few scores to tell
    doubling_hours: Mapped[float | None]
    last_score_id: Mapped[int]  # the newest that it rests on

    # From its clips:
    findings: Mapped[list[Any]]
    signature: Mapped[list[Any]] = mapped_column(deferred=True)
    spectra: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    basis: Mapped[dict[str, Any] | None]  # the scores, the speed and the bearing that were analysed
    # Another alarm on the same machine, which this one probably only hears:
    source_alarm_id: Mapped[int | None] = mapped_column(ForeignKey("alarms.id", ondelete="SET NULL"), index=True)

    updated_at: Mapped[datetime]
    final: Mapped[bool] = mapped_column(default=False)  # the alarm had ended by then
