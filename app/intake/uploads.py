"""What every upload goes through: its section is found, and its audio and its clip are made ready to store."""

import io
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session, lazyload

from app.archive import retention
from app.db import lookup
from app.db.base import now
from app.db.tables.plant import Clip, Machine, MachineType, Section, section_key, section_path
from app.infra.group_commit import Parcel, Result
from app.learning import versions
from app.service import Served, Service
from models.sound.audio import Audio, digest

_DESTINATION = (
    select(Section.id, Section.baseline, Section.channel, Machine.type_id, MachineType.name, MachineType.model_id)
    .join(Section.machine)
    .join(Machine.type)
    .where(Machine.name == bindparam("machine"), Section.name == bindparam("section"))
)
_SECTION_AND_CLIP = (
    select(Section, Clip)
    .outerjoin(Clip, (Clip.section_id == Section.id) & (Clip.digest == bindparam("digest")))
    .where(Section.id == bindparam("id"))
    .options(lazyload(Clip.section))
    .execution_options(autoflush=False)  # a round that brings one clip twice fails, and is written one by one
)


@dataclass(frozen=True)
class Upload:
    file: BinaryIO
    short: bool
    name: str | None = None


@dataclass(frozen=True)
class Destination:
    """A section, as it is when an upload arrives."""

    id: int
    path: str
    machine_type: str
    channel: int | None
    served: Served | None


def destination(service: Service, machine: str, section: str) -> Destination:
    while not (row := service.db.row(_DESTINATION, machine=machine, section=section)):
        with service.db.read() as db:
            lookup.section(db, machine, section)  # says what is missing
    served = versions.served(service, row.type_id, row.model_id, section_key(row.id, row.baseline))
    return Destination(row.id, section_path(machine, section), row.name, row.channel, served)


def parcel(
    section_id: int, upload: Upload, audio: Audio, write: Callable[[Session, Clip], Result], keep_audio: bool = True
) -> Parcel[Result]:
    """Once the audio is stored, `write` gets its clip, found or new, to add in a transaction."""
    # A folder a day keeps folders small. Chance in the name keeps a deletion from hitting a second upload.
    key = f"audio/{section_id}/{now().date()}/{secrets.token_hex(16)}" if keep_audio else None
    content, size = digest(upload.file), upload.file.seek(0, io.SEEK_END)
    facts = {"digest": content, "bytes": size, "rate": audio.rate, "channels": audio.channels}
    seconds, defect = audio.seconds, audio.defect  # so that no samples are held while the others are analysed

    def work(db: Session) -> tuple[Result, bool]:
        found = db.execute(_SECTION_AND_CLIP, {"id": section_id, "digest": content}).first()
        section, clip = found or (lookup.by_id(db, Section, section_id), None)
        clip = clip or Clip(section_id=section_id, name=upload.name, baseline=section.baseline, **facts)
        if key and clip.id and not clip.audio:
            retention.look_again(db, clip)
        clip.section, clip.audio = section, clip.audio or key
        clip.seconds, clip.defect = seconds, defect  # the section may listen to another channel by now
        return write(db, clip), clip.audio == key and clip in db

    return Parcel(upload.file, key, work)
