"""Trainings, studies and model versions."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.base import Row, owner, table
from app.db.tables.plant import MachineType
from models.types import Basis

TrainingState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
StudyKind = Literal["division", "selection", "comparison"]
TrainingKind = Literal["train", "refit"]
TrainingPurpose = Literal["training", "refit", "promotion", "roll back"]


class Model(Row):
    __tablename__ = "models"
    __table_args__ = table(UniqueConstraint("type_id", "version"))

    type_id: Mapped[int] = owner("machine_types.id", index=False)
    version: Mapped[int]
    recipe: Mapped[str]
    number: Mapped[int]  # counts the type's trainings; a refit keeps its base's
    borrowed: Mapped[dict[str, Any]]  # by key, for each section that came from another type, its model there
    automatic: Mapped[bool] = mapped_column(default=False)  # made by no training that a person asked for
    pruned: Mapped[bool] = mapped_column(default=False)  # its sections' artifacts are deleted
    served_at: Mapped[datetime | None]
    manifest: Mapped[dict[str, Any]] = mapped_column(deferred=True)  # with its sections by `Section.key`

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
    serve: Mapped[bool] = mapped_column(default=False)  # whether its winners replace the serving models
    state: Mapped[TrainingState] = mapped_column(default="running", index=True)
    error: Mapped[str | None]
    result: Mapped[dict[str, Any] | None]
    finished_at: Mapped[datetime | None]

    trainings: Mapped[list["Training"]] = relationship(lazy="selectin", order_by="Training.id", passive_deletes="all")


class Training(Row):
    __tablename__ = "trainings"
    __table_args__ = table()

    type_id: Mapped[int] = owner("machine_types.id")
    kind: Mapped[TrainingKind]
    recipe: Mapped[str]
    settings: Mapped[dict[str, Any]] = mapped_column(default=dict)
    from_model_id: Mapped[int | None]  # whose extractor a refit takes; None for the one that serves by then
    rolls_back: Mapped[bool] = mapped_column(default=False)  # that model was older than the serving one
    study_id: Mapped[int | None] = owner("studies.id")
    trial: Mapped[bool] = mapped_column(default=False)  # its model does not serve: a study's, or a candidate
    stand_in: Mapped[bool] = mapped_column(default=False)  # a quick model for a section that is learning by itself
    figures: Mapped[dict[str, Any] | None]  # a trial's, by machine type
    state: Mapped[TrainingState] = mapped_column(default="queued", index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    stage: Mapped[str | None]
    losses: Mapped[list[Any]] = mapped_column(default=list)
    error: Mapped[str | None]
    model_id: Mapped[int | None]
    attempt: Mapped[int] = mapped_column(default=0)  # only the latest attempt may write
    deaths: Mapped[int] = mapped_column(default=0)  # attempts that crashed or timed out
    touched_at: Mapped[datetime]  # when its message was sent, or a worker claimed it
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    type: Mapped[MachineType] = relationship(lazy="joined", innerjoin=True)

    @property
    def purpose(self) -> TrainingPurpose:
        """What people call it. Promotions and roll backs are carried out as refits."""
        if self.kind == "train":
            return "training"
        if self.trial or self.from_model_id is None:
            return "refit"
        return "roll back" if self.rolls_back else "promotion"
