"""The columns of a section that monitoring keeps."""

from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column


class Watched:
    # Its normal sound, and a period in which it learns that by itself:
    baseline: Mapped[int] = mapped_column(default=1)
    learn_days: Mapped[float | None]
    learn_until: Mapped[datetime | None]
    learned: Mapped[int] = mapped_column(default=0)

    # What its scores add up to, kept here so that showing a fleet reads no history:
    evidence: Mapped[float] = mapped_column(default=0.0)
    evidence_since: Mapped[datetime | None]
    evidence_until: Mapped[datetime | None]
    evidence_seconds: Mapped[float] = mapped_column(default=0.0)
    counted_after: Mapped[datetime | None]  # scores recorded up to here have been dealt with
    alarm_id: Mapped[int | None]  # the alarm that is sounding
    recent: Mapped[list[Any]] = mapped_column(default=list)  # the latest [time, status, score], oldest first
    stopped_unexpectedly: Mapped[bool] = mapped_column(default=False)
    silent_at: Mapped[datetime | None] = mapped_column(index=True)  # when it will be, unless a clip comes
    silent: Mapped[bool] = mapped_column(default=False)
    announced: Mapped[list[Any]] = mapped_column(default=list)  # the troubles that people were last told of
