from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.base import Row, table
from models.calibration import DEFAULT_RATE
from models.nouns import SOURCE, Basis, Label, Status

Role = Literal["device", "viewer", "operator", "admin"]
TrainingState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
TrainingKind = Literal["train", "refit"]


def _owner(column: str, index: bool = True) -> Mapped[Any]:
    return mapped_column(ForeignKey(column, ondelete="CASCADE"), index=index)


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
    false_alarm_rate: Mapped[float] = mapped_column(default=DEFAULT_RATE)

    machine: Mapped[Machine] = relationship(lazy="joined", innerjoin=True)

    @property
    def path(self) -> str:
        """Its name in a manifest."""
        return f"{self.machine.name}/{self.name}"


class Clip(Row):
    __tablename__ = "clips"
    __table_args__ = table(
        UniqueConstraint("section_id", "digest"),
        Index(None, "section_id", "id"),
        Index(
            "ix_clips_labelled",
            "section_id",
            "label",
            sqlite_where=text("label IS NOT NULL"),
            postgresql_where=text("label IS NOT NULL"),
        ),
    )

    section_id: Mapped[int] = _owner("sections.id", index=False)
    digest: Mapped[str]
    audio: Mapped[str]  # its key in storage
    bytes: Mapped[int]
    seconds: Mapped[float]
    rate: Mapped[int]
    channels: Mapped[int]
    defect: Mapped[str | None]
    name: Mapped[str | None]
    label: Mapped[Label | None]
    test: Mapped[bool] = mapped_column(default=False)
    domain: Mapped[str] = mapped_column(default=SOURCE)
    group: Mapped[str | None]
    recorded_at: Mapped[datetime | None]

    section: Mapped[Section] = relationship(lazy="selectin")


class Model(Row):
    __tablename__ = "models"
    __table_args__ = table(UniqueConstraint("type_id", "version"))

    type_id: Mapped[int] = _owner("machine_types.id", index=False)
    version: Mapped[int]
    recipe: Mapped[str]
    section_ids: Mapped[list[Any]]  # a section that is made again under an old name is not the old one
    manifest: Mapped[dict[str, Any]] = mapped_column(deferred=True)

    type: Mapped[MachineType] = relationship(lazy="joined", innerjoin=True)

    @property
    def serving(self) -> bool:
        return self.type.model_id == self.id


class Study(Row):
    """Several trainings, and a choice between them that labelled clips make."""

    __tablename__ = "studies"
    __table_args__ = table()

    kind: Mapped[Literal["division", "selection"]]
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
        Index("ix_scores_history", "section_id", "recorded_at", "status", "score", "threshold"),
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

    section: Mapped[Section] = relationship(lazy="selectin")


class Key(Row):
    __tablename__ = "keys"
    __table_args__ = table()

    name: Mapped[str]
    hash: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role]
    machine_id: Mapped[int | None] = _owner("machines.id")
    parent_id: Mapped[int | None] = _owner("keys.id")  # a sign-in ends with the key that began it
    root: Mapped[str | None]  # or with the admin key, whose keyed hash this is
    purpose: Mapped[Literal["api", "link", "session"]] = mapped_column(default="api")
    expires_at: Mapped[datetime | None]

    machine: Mapped[Machine | None] = relationship(lazy="joined")


class Worker(Row):
    __tablename__ = "workers"
    __table_args__ = table()

    name: Mapped[str] = mapped_column(unique=True)
    queue: Mapped[str]
    seen_at: Mapped[datetime]
