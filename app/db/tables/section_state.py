"""The columns of a section that monitoring keeps."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column


class SectionStateColumns:
    # Its normal sound, and a period in which it learns that by itself:
    baseline: Mapped[int] = mapped_column(default=1)
    learn_days: Mapped[float | None]
    learn_until: Mapped[datetime | None]
    learned: Mapped[int] = mapped_column(default=0)

    # What its scores add up to, kept here so that showing a fleet reads no history. Only `app.monitoring` writes these.
    tally: Mapped[list[Any] | None] = mapped_column(JSON(none_as_null=True))  # the evidence, if any
    counted_to: Mapped[datetime | None]  # the time of the latest score
    decided_to: Mapped[datetime | None]  # and of the latest decision
    alarm_id: Mapped[int | None]  # the alarm that is sounding
    recent: Mapped[list[Any]] = mapped_column(default=list)  # the latest [time, status, score], oldest first
    unusable_for: Mapped[str | None]  # the reason of the latest unusable clip
    lag: Mapped[list[Any] | None] = mapped_column(JSON(none_as_null=True))  # while uploads are late
    repeats: Mapped[list[Any] | None] = mapped_column(JSON(none_as_null=True))  # the latest uploads' one audio
    stopped_unexpectedly: Mapped[bool] = mapped_column(default=False)  # with no upload saying that it should be
    unusual_stop: Mapped[bool] = mapped_column(default=False)
    heard_at: Mapped[datetime | None]  # when the last clip arrived, or the wait for the first began
    # Seconds from the latest clip's end to its arrival; under 0 if it was dated in the future:
    lateness: Mapped[float] = mapped_column(default=0.0, server_default="0")
    silent_at: Mapped[datetime | None] = mapped_column(index=True)  # when it will be, unless a clip comes
    silent: Mapped[bool] = mapped_column(default=False)
    outage: Mapped[str | None]  # why the server cannot take its clips
    unwatched_for: Mapped[str | None]  # why it has lost its model
    announced: Mapped[list[Any]] = mapped_column(default=list)  # the troubles that were last announced
