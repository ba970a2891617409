from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, ForeignKey, Index, UniqueConstraint, func, text, type_coerce
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.base import Instant, Row, table
from models.calibration import DEFAULT_RATE
from models.nouns import SOURCE, Basis, Label, Status

Role = Literal["device", "viewer", "operator", "admin"]
Purpose = Literal["api", "link", "session"]
TrainingState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
StudyKind = Literal["division", "selection", "comparison"]
AlarmVerdict = Literal["fault", "normal"]
TrainingKind = Literal["train", "refit"]


def _owner(column: str, index: bool = True) -> Mapped[Any]:
    return mapped_column(ForeignKey(column, ondelete="CASCADE"), index=index)


def _sparse(name: str, condition: str, *columns: str) -> Index:
    """An index of the few rows that meet a condition."""
    return Index(name, *columns, sqlite_where=text(condition), postgresql_where=text(condition))


class MachineType(Row):
    __tablename__ = "machine_types"
    __table_args__ = table()

    name: Mapped[str] = mapped_column(unique=True)
    last_version: Mapped[int] = mapped_column(default=0)
    model_id: Mapped[int | None]  # the model that serves


class Machine(Row):
    __tablename__ = "machines"
    __table_args__ = table()

    name: Mapped[str] = mapped_column(unique=True)
    type_id: Mapped[int] = mapped_column(ForeignKey("machine_types.id"), index=True)

    type: Mapped[MachineType] = relationship(lazy="joined", innerjoin=True)


class Section(Row):
    __tablename__ = "sections"
    __table_args__ = table(UniqueConstraint("machine_id", "name"))

    machine_id: Mapped[int] = _owner("machines.id", index=False)
    name: Mapped[str]

    # What the user sets:
    false_alarm_rate: Mapped[float] = mapped_column(default=DEFAULT_RATE)
    channel: Mapped[int | None]
    min_alarm_minutes: Mapped[float] = mapped_column(default=5.0)
    silent_after_minutes: Mapped[float | None]
    notify_on_stop: Mapped[bool] = mapped_column(default=False)
    muted_until: Mapped[datetime | None] = mapped_column(index=True)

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

    machine: Mapped[Machine] = relationship(lazy="joined", innerjoin=True)

    @property
    def path(self) -> str:
        return section_path(self.machine.name, self.name)

    @property
    def key(self) -> str:
        return section_key(self.id, self.baseline)


def section_path(machine: str, section: str) -> str:
    """A section's name in a manifest."""
    return f"{machine}/{section}"


def section_key(id: int, baseline: int) -> str:
    """What a fit belongs to: neither a new baseline nor a new section of the same name may use it."""
    return f"{id}.{baseline}"


class Clip(Row):
    __tablename__ = "clips"
    __table_args__ = table(
        UniqueConstraint("section_id", "digest"),
        Index(None, "section_id", "id"),
        _sparse("ix_clips_labelled", "label IS NOT NULL", "section_id", "label"),
    )

    section_id: Mapped[int] = _owner("sections.id", index=False)
    digest: Mapped[str]
    audio: Mapped[str | None]  # its key in storage; None once the audio is gone
    bytes: Mapped[int]
    seconds: Mapped[float]
    rate: Mapped[int]
    channels: Mapped[int]
    defect: Mapped[str | None]
    name: Mapped[str | None]
    label: Mapped[Label | None]
    test: Mapped[bool] = mapped_column(default=False)
    domain: Mapped[str] = mapped_column(default=SOURCE)
    baseline: Mapped[int]  # the section's, when the clip was labelled
    presumed: Mapped[bool] = mapped_column(default=False)
    reviewed: Mapped[bool] = mapped_column(default=False)
    labelled_by_alarm: Mapped[int | None]  # so that reopening the alarm takes the label back
    group: Mapped[str | None]
    recorded_at: Mapped[datetime | None]

    section: Mapped[Section] = relationship(lazy="selectin")


class Model(Row):
    __tablename__ = "models"
    __table_args__ = table(UniqueConstraint("type_id", "version"))

    type_id: Mapped[int] = _owner("machine_types.id", index=False)
    version: Mapped[int]
    recipe: Mapped[str]
    section_keys: Mapped[list[Any]]
    manifest: Mapped[dict[str, Any]] = mapped_column(deferred=True)

    type: Mapped[MachineType] = relationship(lazy="joined", innerjoin=True)

    @property
    def serving(self) -> bool:
        return self.type.model_id == self.id


class Study(Row):
    """Several trainings, and a choice between them that labelled clips make."""

    __tablename__ = "studies"
    __table_args__ = table()

    kind: Mapped[StudyKind]
    machine_types: Mapped[list[Any]]
    basis: Mapped[Basis]
    validation_sections: Mapped[list[Any]]  # empty when every section's labelled clips choose
    state: Mapped[TrainingState] = mapped_column(default="running", index=True)
    error: Mapped[str | None]
    result: Mapped[dict[str, Any] | None]
    finished_at: Mapped[datetime | None]

    trainings: Mapped[list["Training"]] = relationship(lazy="selectin", order_by="Training.id", passive_deletes="all")


class Training(Row):
    __tablename__ = "trainings"
    __table_args__ = table()

    type_id: Mapped[int] = _owner("machine_types.id")
    kind: Mapped[TrainingKind]
    recipe: Mapped[str]
    settings: Mapped[dict[str, Any]] = mapped_column(default=dict)
    from_model_id: Mapped[int | None]  # whose extractor a refit takes; None for the one that serves by then
    study_id: Mapped[int | None] = _owner("studies.id")
    trial: Mapped[bool] = mapped_column(default=False)  # its model is measured for the study, and does not serve
    stand_in: Mapped[bool] = mapped_column(default=False)  # a quick model for a section that is learning by itself
    figures: Mapped[dict[str, Any] | None]  # a trial's, by machine type
    state: Mapped[TrainingState] = mapped_column(default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    stage: Mapped[str | None]
    losses: Mapped[list[Any]] = mapped_column(default=list)
    error: Mapped[str | None]
    model_id: Mapped[int | None]
    attempt: Mapped[int] = mapped_column(default=0)  # only the latest attempt may write
    deaths: Mapped[int] = mapped_column(default=0)  # attempts that ended without a word
    touched_at: Mapped[datetime]  # when its message was sent, or its worker last gave a sign of life
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    type: Mapped[MachineType] = relationship(lazy="joined", innerjoin=True)


class Score(Row):
    __tablename__ = "scores"
    __table_args__ = table(
        Index(None, "section_id", "id"),
        Index("ix_scores_history", "section_id", "recorded_at", "status", "score", "threshold", "model_id"),
        _sparse("ix_scores_idempotency", "idempotency_key IS NOT NULL", "section_id", "idempotency_key"),
    )

    section_id: Mapped[int] = _owner("sections.id", index=False)
    clip_id: Mapped[int | None] = mapped_column(ForeignKey("clips.id", ondelete="SET NULL"), index=True)
    model_id: Mapped[int | None]  # no foreign key: the record outlives the model
    recorded_at: Mapped[datetime]
    status: Mapped[Status]
    score: Mapped[float | None]
    threshold: Mapped[float | None]
    domain: Mapped[str | None]
    reason: Mapped[str | None]
    explanation: Mapped[dict[str, Any] | None]
    idempotency_key: Mapped[str | None]
    audio_kept: Mapped[bool] = mapped_column(default=True)

    section: Mapped[Section] = relationship(lazy="selectin")
    clip: Mapped[Clip | None] = relationship(lazy="raise")  # for writing only


class Alarm(Row):
    __tablename__ = "alarms"
    __table_args__ = table()

    section_id: Mapped[int] = _owner("sections.id")
    # By the recorder's clock:
    evidence_since: Mapped[datetime]
    raised_at: Mapped[datetime]
    ended_at: Mapped[datetime | None]
    peak_score_id: Mapped[int | None]
    peak: Mapped[float]
    # What people did:
    acknowledged_at: Mapped[datetime | None]
    acknowledged_by: Mapped[str | None]
    resolved_at: Mapped[datetime | None]
    resolved_by: Mapped[str | None]
    verdict: Mapped[AlarmVerdict | None]
    cause: Mapped[str | None]
    note: Mapped[str | None]

    section: Mapped[Section] = relationship(lazy="selectin")


def its_scores(alarm: Alarm | type[Alarm]) -> ColumnElement[bool]:
    """The flagged scores that an alarm rests on. Given the table, this is the condition that joins the two."""
    end = func.coalesce(*(type_coerce(time, Instant) for time in (alarm.ended_at, datetime.max.replace(tzinfo=UTC))))
    flagged = (Score.section_id == alarm.section_id) & (Score.status == "anomalous")
    return flagged & Score.recorded_at.between(alarm.evidence_since, end)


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

    hook_id: Mapped[int] = _owner("hooks.id")
    event: Mapped[dict[str, Any]]
    state: Mapped[Literal["pending", "delivered", "failed"]] = mapped_column(default="pending", index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime]
    error: Mapped[str | None]

    hook: Mapped[Hook] = relationship(lazy="joined", innerjoin=True)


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


class Key(Row):
    __tablename__ = "keys"
    __table_args__ = table()

    name: Mapped[str]
    hash: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role]
    machine_id: Mapped[int | None] = _owner("machines.id")
    parent_id: Mapped[int | None] = _owner("keys.id")  # a sign-in ends with the key that began it
    root: Mapped[str | None]  # or with the admin key, whose keyed hash this is
    purpose: Mapped[Purpose] = mapped_column(default="api")
    expires_at: Mapped[datetime | None]

    machine: Mapped[Machine | None] = relationship(lazy="joined")


class Worker(Row):
    __tablename__ = "workers"
    __table_args__ = table()

    name: Mapped[str] = mapped_column(unique=True)
    queue: Mapped[str]
    seen_at: Mapped[datetime]
