"""Machines, their sections and their clips."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.base import Row, owner, sparse, table
from app.db.tables.section_state import SectionStateColumns
from models.baseline.calibration import DEFAULT_RATE
from models.sound.sensor import Sensor
from models.sound.vibration.zones import VelocityLimits
from models.types import SOURCE, Label

Criticality = Literal["low", "medium", "high"]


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
    area: Mapped[str | None]
    criticality: Mapped[Criticality] = mapped_column(default="medium", server_default="medium")

    type: Mapped[MachineType] = relationship(lazy="joined", innerjoin=True)


class Section(SectionStateColumns, Row):
    __tablename__ = "sections"
    __table_args__ = table(UniqueConstraint("machine_id", "name"))

    machine_id: Mapped[int] = owner("machines.id", index=False)
    name: Mapped[str]

    # What the user sets:
    false_alarm_rate: Mapped[float] = mapped_column(default=DEFAULT_RATE)
    transducer: Mapped[dict[str, Any] | None]  # the API's `sensor`
    channel: Mapped[int | None]
    array: Mapped[dict[str, Any] | None]
    reference_channel: Mapped[int | None]
    min_alarm_minutes: Mapped[float] = mapped_column(default=5.0)
    silent_after_minutes: Mapped[float | None]
    notify_on_stop: Mapped[bool] = mapped_column(default=False)
    muted_until: Mapped[datetime | None] = mapped_column(index=True)
    keep_routine_audio: Mapped[bool] = mapped_column(default=True)
    rpm: Mapped[float | None]  # the shaft's speed, where a clip gives none
    bearing: Mapped[dict[str, Any] | None]  # defect frequencies in multiples of the shaft's: outer, inner, ball
    bearings: Mapped[list[Any] | None] = mapped_column(JSON(none_as_null=True))  # several, on shafts at a ratio
    velocity_limits: Mapped[dict[str, Any] | None]

    # Its baseline:
    baseline_since: Mapped[datetime | None]
    found_direction: Mapped[dict[str, Any] | None]  # of an unaimed array: `azimuths`, from a `baseline`'s `clips`
    earlier_baseline: Mapped[dict[str, Any] | None]  # what undoing the present one brings back

    machine: Mapped[Machine] = relationship(lazy="joined", innerjoin=True)

    @property
    def path(self) -> str:
        return section_path(self.machine.name, self.name)

    @property
    def title(self) -> str:
        return f"{self.machine.name} / {self.name}"

    @property
    def sensor(self) -> Sensor:
        return sensor_of(self)

    @property
    def limits(self) -> VelocityLimits | None:
        return limits_of(self)

    @property
    def direction(self) -> dict[str, Any] | None:
        return _direction(self)

    @property
    def key(self) -> str:
        return section_key(self.id, self.baseline)


class FormerName(Row):
    """Where a section was before a rename. Recorders may still send there."""

    __tablename__ = "former_names"
    __table_args__ = table(UniqueConstraint("machine", "section"))

    machine: Mapped[str]
    section: Mapped[str]
    section_id: Mapped[int] = owner("sections.id")


_LISTENING = ("channel", "array", "reference_channel")
SENSOR_SETTINGS = ("transducer", *_LISTENING)
SENSOR_COLUMNS = [getattr(Section, name) for name in (*SENSOR_SETTINGS, "found_direction", "baseline")]


def sensor_of(row: Any) -> Sensor:
    """From a section, or a row with its `SENSOR_COLUMNS`."""
    sensor = Sensor(**(row.transducer or {}), **{name: getattr(row, name) for name in _LISTENING})
    return sensor.aimed(found["azimuths"][0]) if (found := _direction(row)) else sensor


def limits_of(row: Any) -> VelocityLimits | None:
    return VelocityLimits(**row.velocity_limits) if row.velocity_limits else None


def _direction(row: Any) -> dict[str, Any] | None:
    """Where the healthy clips put the machine, unless somebody has aimed the array."""
    found = row.array and row.array["azimuth"] is None and row.found_direction
    return found if found and found["baseline"] == row.baseline else None


def section_path(machine: str, section: str) -> str:
    return f"{machine}/{section}"


def section_key(id: int, baseline: int) -> str:
    """What a fit belongs to: neither a new baseline nor a new section of the same name may use it."""
    return f"{id}.{baseline}"


class Clip(Row):
    __tablename__ = "clips"
    __table_args__ = table(
        UniqueConstraint("section_id", "digest"),
        Index(None, "section_id", "id"),
        sparse("ix_clips_shared", "channels > 1", "digest"),
        sparse("ix_clips_labelled", "label IS NOT NULL", "section_id", "label"),
        sparse("ix_clips_set_aside", "reviewed AND label IS NULL", "section_id"),
    )

    section_id: Mapped[int] = owner("sections.id", index=False)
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
    provisional: Mapped[bool] = mapped_column(default=False)  # self-learned, and a better clip may replace it
    reviewed: Mapped[bool] = mapped_column(default=False)
    labelled_by_alarm: Mapped[int | None]  # so that reopening the alarm takes the label back
    group: Mapped[str | None]
    recorded_at: Mapped[datetime | None]
    rpm: Mapped[float | None]  # only as it was measured
    file_options: Mapped[dict[str, Any] | None]  # its upload's `rate`, `columns`, `unit` and `scale`
    cause: Mapped[str | None]  # of a fault
    warning: Mapped[str | None]  # why its label is in doubt, until a person confirms or changes it

    section: Mapped[Section] = relationship(lazy="selectin")

    @property
    def sensor(self) -> Sensor:
        """The one that reads its file."""
        return self.section.sensor.with_options(self.file_options)
