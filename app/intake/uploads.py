"""What every upload goes through: its section is found, it is judged in the pool, and it joins a group commit."""

import io
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, Self

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from app.archive.clips import BY_DIGEST, audio_key
from app.db import lookup
from app.db.compiled import Compiled
from app.db.tables.plant import Clip, Machine, MachineType, Section, section_key, section_path
from app.infra.group_commit import Entry, Result
from app.learning import versions
from app.service import Served, Service
from models.sound.audio import Audio, digest

_DESTINATION = Compiled(
    select(Section.id, Section.baseline, Section.channel, Section.rpm, Section.keep_routine_audio, Section.learn_days)
    .add_columns(Machine.type_id, MachineType.name, MachineType.model_id)
    .join(Section.machine)
    .join(Machine.type)
    .where(Machine.name == bindparam("machine"), Section.name == bindparam("section"))
)


@dataclass(frozen=True)
class Upload:
    file: BinaryIO
    name: str | None = None


@dataclass(frozen=True)
class Destination:
    """A section, as it is when an upload arrives."""

    id: int
    path: str
    machine_type: str
    channel: int | None
    rpm: float | None
    keeps_routine_audio: bool
    served: Served | None


Judge = Callable[[Service, Destination, Upload], Entry[Result]]


def submit(service: Service, machine: str, section: str, upload: Upload, judge: Judge[Result]) -> Future[Result]:
    """A section's uploads are judged in their order, and hold up no other section's."""
    outcome: Future[Result] = Future()
    judged = partial(_judged, service, machine, section, upload, judge)
    service.pool.submit((machine, section), partial(service.commits.add, judged, outcome))
    return outcome


def _judged(service: Service, machine: str, section: str, upload: Upload, judge: Judge[Result]) -> Entry[Result]:
    with service.memory.decoding(upload.file):
        return judge(service, destination(service, machine, section), upload)


def destination(service: Service, machine: str, section: str) -> Destination:
    while not (row := service.db.row(_DESTINATION, machine=machine, section=section)):
        with service.db.read() as db:
            renamed = lookup.addressed(db, machine, section)  # or it says what is missing
            machine, section = renamed.machine.name, renamed.name
    served = versions.served(service, row.type_id, row.model_id, section_key(row.id, row.baseline))
    keeps = row.keep_routine_audio or bool(row.learn_days)
    return Destination(row.id, section_path(machine, section), row.name, row.channel, row.rpm, keeps, served)


@dataclass(frozen=True)
class Arrival:
    """An uploaded file, and what its clip's row says of it. No samples wait with it."""

    section_id: int
    file: BinaryIO
    key: str | None
    name: str | None
    digest: str
    bytes: int
    rate: int
    channels: int
    seconds: float
    defect: str | None

    @classmethod
    def of(cls, section_id: int, upload: Upload, audio: Audio, keep_audio: bool = True) -> Self:
        key = audio_key(section_id) if keep_audio else None
        content, size = digest(upload.file), upload.file.seek(0, io.SEEK_END)
        return cls(
            section_id,
            upload.file,
            key,
            upload.name,
            content,
            size,
            audio.rate,
            audio.channels,
            audio.seconds,
            audio.defect,
        )

    def clip(self, db: Session) -> Clip:
        """The section's clip with this content, or a new one for the caller to add.

        A group that brings one new clip twice fails on the unique digest, and is then written one by one.
        """
        with db.no_autoflush:
            section = lookup.by_id(db, Section, self.section_id)
            known = db.connection().scalar(BY_DIGEST.query, {"section": self.section_id, "digest": self.digest})
            facts = {
                fact: getattr(self, fact) for fact in ("section_id", "name", "digest", "bytes", "rate", "channels")
            }
            clip = db.get_one(Clip, known) if known else Clip(baseline=section.baseline, **facts)
        clip.section, clip.audio = section, clip.audio or self.key
        clip.seconds, clip.defect = self.seconds, self.defect  # the section may listen to another channel by now
        return clip
