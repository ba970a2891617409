"""Scores, alarms and people's decisions on them."""

from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import JSON, ColumnElement, ForeignKey, Index, false, func, select, type_coerce
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, column_property, mapped_column, relationship

from app.db.base import Instant, Row, owner, sparse, table
from app.db.tables.diagnosis import AlarmDiagnosis
from app.db.tables.plant import Clip, Section
from models.sound.vibration.zones import Zone
from models.types import Status

AlarmVerdict = Literal["fault", "normal", "off"]
DecisionKind = Literal["fault", "normal", "off", "dismissed", "deleted", "baseline", "clock"]


class Score(Row):
    __tablename__ = "scores"
    __table_args__ = table(
        Index(None, "section_id", "id"),
        Index(
            "ix_scores_history",
            "section_id",
            "recorded_at",
            "status",
            "score",
            "threshold",
            "model_id",
            "trial",
            "zone",
        ),
        sparse("ix_scores_idempotency", "idempotency_key IS NOT NULL", "section_id", "idempotency_key"),
    )

    section_id: Mapped[int] = owner("sections.id", index=False)
    clip_id: Mapped[int | None] = mapped_column(ForeignKey("clips.id", ondelete="SET NULL"), index=True)
    model_id: Mapped[int | None]  # no foreign key: the record outlives the model
    recorded_at: Mapped[datetime]
    status: Mapped[Status]
    score: Mapped[float | None]
    threshold: Mapped[float | None]
    pieces: Mapped[list[Any] | None] = mapped_column(JSON(none_as_null=True))  # a long clip's scores, in order
    rpm: Mapped[float | None]
    channel: Mapped[int | None]
    domain: Mapped[str | None]
    reason: Mapped[str | None]
    explanation: Mapped[dict[str, Any] | None]
    indicators: Mapped[list[Any] | None] = mapped_column(JSON(none_as_null=True))  # of vibration, for each channel
    zone: Mapped[Zone | None]
    trial: Mapped[bool] = mapped_column(default=False, server_default=false())  # it counts for nothing
    idempotency_key: Mapped[str | None]
    audio_kept: Mapped[bool] = mapped_column(default=True)
    # What a replay needs of the clip and the section as they were:
    seconds: Mapped[float | None]
    min_alarm_minutes: Mapped[float | None]
    rms: Mapped[float | None]  # of a flagged clip, where its level is evidence
    velocity: Mapped[float | None]  # the highest channel's, in mm/s
    repeated: Mapped[bool] = mapped_column(default=False, server_default=false())  # the audio of the clips before it
    misdated: Mapped[bool] = mapped_column(default=False)  # a later upload showed that it was dated in the future
    tally: Mapped[list[Any] | None] = mapped_column(JSON(none_as_null=True))  # the evidence after it, if any

    section: Mapped[Section] = relationship(lazy="selectin")
    clip: Mapped[Clip | None] = relationship(lazy="raise")  # for writing only
    name: Mapped[str | None] = column_property(
        select(Clip.name).where(Clip.id == clip_id).correlate_except(Clip).scalar_subquery(), expire_on_flush=False
    )

    @hybrid_property
    def flagged(self) -> bool:
        """A clip that overloads the recorder is unusable, and is scored all the same. Zone D needs no model."""
        overloaded = self.status == "unusable" and (self.score or 0) > (self.threshold or 0)
        return self.status == "anomalous" or overloaded or (self.zone == "D" and self.status != "off")

    @flagged.inplace.expression
    @classmethod
    def _flagged(cls) -> ColumnElement[bool]:
        overloaded = (cls.status == "unusable") & (cls.score > cls.threshold)
        return (cls.status == "anomalous") | overloaded | ((cls.zone == "D") & (cls.status != "off"))


class Alarm(Row):
    __tablename__ = "alarms"
    __table_args__ = table()

    section_id: Mapped[int] = owner("sections.id")
    # By the recorder's clock:
    evidence_since: Mapped[datetime]
    raised_at: Mapped[datetime]
    ended_at: Mapped[datetime | None]
    peak_score_id: Mapped[int | None]
    peak: Mapped[float]  # 0 if no model judged its clips
    # What people did:
    acknowledged_at: Mapped[datetime | None]
    acknowledged_by: Mapped[str | None]
    resolved_at: Mapped[datetime | None]
    resolved_by: Mapped[str | None]
    verdict: Mapped[AlarmVerdict | None]
    cause: Mapped[str | None]
    note: Mapped[str | None]
    assignee: Mapped[str | None]
    work_order: Mapped[str | None]

    section: Mapped[Section] = relationship(lazy="selectin")
    diagnosis: Mapped[AlarmDiagnosis | None] = relationship(foreign_keys=AlarmDiagnosis.alarm_id, viewonly=True)


class Decision(Row):
    """What a person has said of an alarm, a baseline or a clock. With the scores, these make a section's state."""

    __tablename__ = "decisions"
    __table_args__ = table()

    section_id: Mapped[int] = owner("sections.id")
    kind: Mapped[DecisionKind]
    at: Mapped[datetime]  # by the recorder's clock
    alarm_id: Mapped[int | None]  # no foreign key: it holds when the alarm has been deleted
    since: Mapped[datetime | None]  # that alarm's first sign
    peak: Mapped[float | None]
    detail: Mapped[list[Any] | None] = mapped_column(JSON(none_as_null=True))  # see `evidence.Decision`


def its_scores(alarm: Alarm | type[Alarm]) -> ColumnElement[bool]:
    """The flagged scores that an alarm rests on. Given the table, this is the condition that joins the two."""
    end = func.coalesce(*(type_coerce(time, Instant) for time in (alarm.ended_at, datetime.max.replace(tzinfo=UTC))))
    flagged = (Score.section_id == alarm.section_id) & Score.flagged & ~Score.trial
    return flagged & Score.recorded_at.between(alarm.evidence_since, end)
