"""What every upload goes through: it is decoded, judged and stored."""

import io
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, BinaryIO, Protocol, Self

from sqlalchemy import bindparam, exists, select, text
from sqlalchemy.orm import Session

from app.archive.clips import BY_DIGEST, audio_key
from app.db import lookup
from app.db.tables.plant import SENSOR_COLUMNS, Clip, Machine, MachineType, Section, limits_of, section_key, sensor_of
from app.db.tables.work import Reading
from app.errors import Conflict
from app.infra.group_commit import Entry, Result
from app.infra.staged_files import StagedFile
from app.learning import versions
from app.learning.served import Served
from app.monitoring import monitor
from app.plant import speeds
from app.service import Service
from gateway.files.layouts import digest
from models.sound.sensor import Sensor
from models.sound.signal import Signal
from models.sound.vibration.zones import VelocityLimits

_DESTINATION = (
    select(Section.id, Section.rpm, Section.keep_routine_audio, Section.learn_days, *SENSOR_COLUMNS)
    .add_columns(Section.velocity_limits, Machine.type_id, MachineType.name, MachineType.model_id)
    .add_columns(exists().where(Reading.machine_id == Machine.id).label("has_readings"))
    .join(Section.machine)
    .join(Machine.type)
    .where(Machine.name == bindparam("machine"), Section.name == bindparam("section"))
)
_SHARED = (
    select(Clip.audio).where(Clip.digest == bindparam("digest"), text("channels > 1"), Clip.audio.is_not(None)).limit(1)
)


@dataclass(frozen=True)
class Upload:
    file: BinaryIO
    name: str | None = None
    options: dict[str, Any] = field(default_factory=dict)  # the `FileOptions` that it gives


@dataclass(frozen=True)
class Destination:
    """A section, as it is when an upload arrives."""

    id: int
    machine_type: str
    sensor: Sensor
    rpm: float | None
    keeps_routine_audio: bool
    served: Served | None
    limits: VelocityLimits | None
    has_readings: bool  # from the plant; most machines have none

    def operating_point(self, service: Service, time: datetime | None) -> speeds.OperatingPoint:
        return speeds.at(service, self.id, time) if self.has_readings else speeds.OperatingPoint()

    def completed(self, upload: Upload) -> Upload:
        """With the section's rate and columns, which stay with its clip: the next logger's may be others."""
        stated = self.sensor.is_vibration or upload.options or self.sensor.rate or self.sensor.columns
        layout = {"rate": self.sensor.rate, "columns": self.sensor.columns} if stated else {}
        return replace(upload, options=layout | upload.options)

    def read(self, upload: Upload) -> Signal:
        """Until a refit has taken up another way of listening, the serving model's holds."""
        return (self.served.entry.sensor if self.served else self.sensor).with_options(upload.options).read(upload.file)


class UploadRequest(Protocol[Result]):
    """What an upload is for: a score, or a label."""

    def judge(
        self, service: Service, section: Destination, upload: Upload, signal: Signal, file: StagedFile
    ) -> Entry[Result]:
        """It keeps the file as soon as it knows that it will, so that the file is stored meanwhile."""


def submit(service: Service, machine: str, name: str, upload: Upload, request: UploadRequest[Result]) -> Future[Result]:
    """A section's uploads are handled in their order, and hold up no other section's."""
    outcome: Future[Result] = Future()

    def handle() -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            service.commits.add(_judged(service, machine, name, upload, request), outcome)
        except BaseException as error:
            outcome.set_exception(error)

    service.pool.submit((machine, name), handle)
    return outcome


def _judged(service: Service, machine: str, name: str, upload: Upload, request: UploadRequest[Result]) -> Entry[Result]:
    with service.memory.decoding(upload.file):
        section = destination(service, machine, name)
        upload, file = section.completed(upload), StagedFile(service.file_writer, audio_key(section.id), upload.file)
        try:
            return request.judge(service, section, upload, section.read(upload), file)
        except BaseException:
            service.file_writer.discard(file)
            raise


def destination(service: Service, machine: str, section: str) -> Destination:
    while not (row := service.db.row(_DESTINATION, machine=machine, section=section)):
        with service.db.read() as db:
            renamed = lookup.addressed(db, machine, section)  # or it says what is missing
            machine, section = renamed.machine.name, renamed.name
    served = versions.served(service, row.type_id, row.model_id, section_key(row.id, row.baseline))
    keeps = row.keep_routine_audio or bool(row.learn_days)
    sensor = sensor_of(row)
    if served and not served.entry.sensor.measures_like(sensor):  # its refit is under way
        served = None
    return Destination(row.id, row.name, sensor, row.rpm, keeps, served, limits_of(row), row.has_readings)


@dataclass(frozen=True)
class Arrival:
    """An uploaded file, and what its clip's row says of it. No samples wait with it."""

    section_id: int
    file: StagedFile
    name: str | None
    digest: str
    bytes: int
    rate: int
    channels: int
    seconds: float
    defect: str | None
    file_options: dict[str, Any] | None

    @classmethod
    def of(cls, section_id: int, upload: Upload, signal: Signal, file: StagedFile) -> Self:
        content, size, audio = digest(upload.file), upload.file.seek(0, io.SEEK_END), signal.audio()
        facts = signal.rate, signal.recorded_channels, audio.seconds, audio.defect, upload.options or None
        return cls(section_id, file, upload.name, content, size, *facts)

    def clip(self, db: Session) -> Clip:
        """The section's clip with this content, or a new one for the caller to add.

        A group that brings one new clip twice fails on the unique digest, and is then written one by one.
        """
        with db.no_autoflush:
            section = monitor.load_section(db, self.section_id)
            known = db.connection().scalar(BY_DIGEST, {"section": self.section_id, "digest": self.digest})
            facts = {fact: getattr(self, fact) for fact in ("section_id", "name", "digest", "bytes")}
            clip = db.get_one(Clip, known) if known else Clip(baseline=section.baseline, **facts)
        if clip.label and clip.file_options and clip.file_options != self.file_options:  # fits know it by its digest
            raise Conflict(
                f"This file is already here as the labelled clip {clip.id}, read with other `rate`, `columns`, `unit` "
                "or `scale`. Delete that clip first, or send other columns to a section of their own.",
                clip_id=clip.id,
            )
        clip.section, clip.audio = section, clip.audio or self._key(db)
        for fact in ("rate", "channels", "seconds", "defect", "file_options"):  # the section may read it otherwise now
            setattr(clip, fact, getattr(self, fact))
        return clip

    def _key(self, db: Session) -> str | None:
        """One array's recording comes for each machine that it watches, and is stored once."""
        if not self.file.is_kept:
            return None
        return (self.channels > 1 and db.connection().scalar(_SHARED, {"digest": self.digest})) or self.file.key
