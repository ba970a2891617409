from datetime import datetime
from typing import Annotated, Any

from fastapi import Query
from pydantic import AliasPath, BaseModel, Field, field_serializer
from sqlalchemy import select

from app.api import uploads
from app.api.access import ADMIN, OPERATE, READ, UPLOAD, Reader, Stethos
from app.api.fields import In, Name, Out, Page, Paging, Rpm, Time, unchanged, via
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.plant import Section
from app.learning import versions
from app.monitoring import state
from app.plant import labelled, machines, names, self_learning
from app.service import Service
from models.baseline.calibration import DEFAULT_RATE
from models.diagnosis.bearing import Bearing, NewBearing
from models.errors import Refusal
from models.scoring.explanation import band_corners
from models.scoring.manifest import SectionEntry
from models.sound.records.preview import FilePreview, preview
from models.sound.spatial.geometry import MicrophoneArray
from models.sound.streams import MAX_CHANNELS
from models.sound.transducer import Transducer
from models.sound.vibration.zones import VelocityLimits
from models.types import Label

router = new_router("Sections")

SECTION = "/machines/{machine}/sections/{section}"


class SectionSettings(In):
    false_alarm_rate: float = Field(DEFAULT_RATE, ge=0.0001, le=0.25, description="The share of healthy clips to flag")
    sensor: Transducer | None = Field(None, serialization_alias="transducer", description="By default a microphone")
    channel: int | None = Field(
        None, ge=1, le=MAX_CHANNELS, description="Counted from 1; by default every live one is judged"
    )
    array: MicrophoneArray | None = Field(None, description="Listen through a beam of several microphones")
    reference_channel: int | None = Field(
        None, ge=1, le=MAX_CHANNELS, description="It hears the hall, and is never judged"
    )
    min_alarm_minutes: float = Field(5, ge=0, le=100_000, description="How long the evidence for an alarm must span")
    silent_after_minutes: float | None = Field(
        None, ge=0, le=1_000_000, description="By default it follows how often clips come; 0 for never"
    )
    notify_on_stop: bool = Field(
        False,
        description="Tell of every stop, not just of one that an upload calls unexpected or the first in 30 days",
    )
    muted_until: Time | None = Field(None, description="No notifications until then, as for planned maintenance")
    keep_routine_audio: bool = Field(True, description="If false, only flagged and labelled clips keep their audio")
    rpm: Rpm | None = Field(None, description="The shaft's speed, where an upload gives none")
    bearing: NewBearing | None = None
    bearings: list[NewBearing] | None = Field(None, max_length=7, description="Further bearings that it hears")
    velocity_limits: VelocityLimits | None = Field(None, description="They give each vibration record a `zone`")

    @field_serializer("array", "velocity_limits")
    def _whole(self, setting: BaseModel | None) -> dict[str, Any] | None:
        """As it is stored, also where only the settings that were sent are asked for."""
        return setting.model_dump(mode="json") if setting else None

    @field_serializer("sensor")
    def _stated(self, sensor: Transducer | None) -> dict[str, Any] | None:
        """A plain microphone is stored as null however it is sent, so that saving a form starts no refit."""
        return (sensor and sensor.model_dump(exclude_defaults=True)) or None


class Learning(In):
    self_learning: bool = Field(False, description="Take the clips that are sent for scoring as normal, for a time")
    learn_days: float = Field(7, gt=0, le=365, description="From the first clip on; a week hears every shift")

    @property
    def days(self) -> float | None:
        if not self.self_learning and "learn_days" in self.model_fields_set:
            raise Refusal("`learn_days` is for a section that learns by itself. Add `self_learning: true`.")
        return self.learn_days if self.self_learning else None


class SectionIn(SectionSettings, Learning):
    name: Name = Field(examples=["inlet"])


class SectionChanges(SectionSettings):
    name: Name = unchanged("Recorders that still send to the old name keep working")


class SectionOut(state.SectionState, Out):
    name: str
    machine: str = via("machine", "name")
    machine_type: str = via("machine", "type", "name")
    area: str | None = via("machine", "area")
    threshold: float | None = None
    model_id: int | None = None
    version: int | None = Field(None, description="Its model's `number`")
    baseline: int
    baseline_since: datetime | None = Field(description="Self-learning takes nothing that was recorded before")
    can_undo_baseline: bool = False
    learning: self_learning.Progress | None = Field(None, description="While it learns by itself")
    learn_days: float | None = Field(description="Set while it learns by itself")
    learn_until: datetime | None
    false_alarm_rate: float
    sensor: Transducer
    channel: int | None
    array: MicrophoneArray | None
    found_azimuths: list[float] = Field(
        [],
        validation_alias=AliasPath("direction", "azimuths"),
        description="Where an unaimed array has found sources. It listens to the first; if there are more, aim it",
    )
    reference_channel: int | None
    min_alarm_minutes: float
    silent_after_minutes: float | None
    notify_on_stop: bool
    muted_until: datetime | None
    keep_routine_audio: bool
    rpm: float | None
    bearing: Bearing | None
    bearings: list[Bearing] | None
    velocity_limits: VelocityLimits | None
    zone_boundaries: list[float] = Field(
        [], validation_alias=AliasPath("limits", "edges"), description="Where zones B, C and D begin, in mm/s RMS"
    )


class SectionDetail(SectionOut):
    fit: SectionEntry | None = Field(None, description="Its entry in the serving model")
    band_corners: list[int] = Field([], description="Where the eight bands of `drift` begin and end, in Hz")
    skipped: str | None = Field(None, description="Why the serving model has no fit for it; it follows 'it has'")
    conditions: list[str] = Field(description="The domains of its labelled clips")
    counts: dict[Label, int] = Field(description="The clips that it learns from, by label")


class SavedSection(SectionOut):
    warning: str | None = Field(None, description="Of a near-identical name")


def shown(service: Service, section: Section) -> SectionOut:
    served = versions.for_section(service, section)
    out = SectionOut.model_validate(section).model_copy(update=dict(state.describe(section, bool(served))))
    out.learning, out.can_undo_baseline = self_learning.progress(service, section), bool(section.earlier_baseline)
    if served:
        out.version = served.number
        out.model_id, out.threshold = served.id, served.entry.threshold
    return out


def _saved(service: Service, section: Section) -> SavedSection:
    with service.db.read() as db:
        return SavedSection(**dict(shown(service, section)), warning=names.of_section(db, section))


@router.post("/machines/{machine}/sections", status_code=201, dependencies=OPERATE)
def add_section(service: Stethos, machine: Name, body: SectionIn) -> SavedSection:
    settings = body.model_dump(include=set(SectionSettings.model_fields), by_alias=True) | {"learn_days": body.days}
    return _saved(service, machines.add_section(service, machine, body.name, settings))


@router.get("/sections", dependencies=READ)
def list_all_sections(service: Stethos, db: Reader, paging: Annotated[Paging, Query()]) -> Page[SectionOut]:
    return paging.page(db, select(Section), lambda section: shown(service, section))


@router.get("/machines/{machine}/sections", dependencies=READ)
def list_sections(service: Stethos, db: Reader, machine: Name, paging: Annotated[Paging, Query()]) -> Page[SectionOut]:
    query = select(Section).filter_by(machine=lookup.machine(db, machine))
    return paging.page(db, query, lambda section: shown(service, section))


@router.get(SECTION, dependencies=READ)
def get_section(service: Stethos, db: Reader, machine: Name, section: Name) -> SectionDetail:
    found = lookup.section(db, machine, section)
    facts = dict(shown(service, found))
    detail = SectionDetail(**facts, conditions=names.domains(db, found), counts=labelled.counts(db, found))
    if served := versions.for_section(service, found):
        detail.fit = served.entry
        detail.band_corners = band_corners(served.entry.spectral.mel)
    elif model := versions.serving(db, found.machine.type):
        detail.skipped = model.manifest["skipped"].get(found.key)
    return detail


@router.get(f"{SECTION}/sensor", dependencies=UPLOAD)
def get_sensor(db: Reader, machine: Name, section: Name) -> Transducer:
    """A recorder's key may ask this, to know which of its files the section takes."""
    return lookup.addressed(db, machine, section).sensor


@router.post(f"{SECTION}/preview", dependencies=UPLOAD, openapi_extra=uploads.DOCUMENTED)
def preview_file(
    service: Stethos,
    machine: Name,
    section: Name,
    options: Annotated[uploads.FileQuery, Query()],
    upload: uploads.OneUpload,
) -> FilePreview:
    """What the section would read from a file, or what it still needs to be told. Nothing is stored."""
    with service.db.read() as db:
        found = lookup.section(db, machine, section)
    with service.memory.decoding(upload.file):
        return preview(upload.file, found.sensor.with_options(upload.options), found.rpm, found.limits)


@router.patch(SECTION, dependencies=OPERATE)
def change_section(service: Stethos, machine: Name, section: Name, body: SectionChanges) -> SavedSection:
    """Changes the settings that are sent. A new false-alarm rate serves at once; a new sensor, after a refit."""
    changes = body.model_dump(exclude_unset=True, by_alias=True)
    return _saved(service, machines.change_section(service, machine, section, changes))


@router.delete(SECTION, status_code=204, dependencies=ADMIN)
def delete_section(service: Stethos, machine: Name, section: Name) -> None:
    """Deletes its clips, audio, scores and alarms too."""
    machines.remove_section(service, machine, section)
