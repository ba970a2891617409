"""What every upload goes through: its section is found, and its audio and its clip are stored."""

import io
import secrets
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import BinaryIO

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session, lazyload

from app import disk, lookup, models
from app.db.base import now
from app.db.groups import Result
from app.db.tables import Clip, Machine, MachineType, Section, section_key, section_path
from app.service import Served, Service
from models.audio import Audio, digest

_SHORT = 1 << 20  # samples
_turn = threading.Lock()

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
    .execution_options(autoflush=False)  # a group that brings one clip twice fails, and is written one by one
)


@dataclass(frozen=True)
class Upload:
    file: BinaryIO
    name: str | None = None


def turn(audio: Audio) -> AbstractContextManager[object]:
    """Short clips are analysed one at a time: side by side, threads spend half their time on the GIL."""
    return _turn if len(audio.samples) < _SHORT else nullcontext()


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
    served = models.served(service, row.type_id, row.model_id, section_key(row.id, row.baseline))
    return Destination(row.id, section_path(machine, section), row.name, row.channel, served)


def store(
    service: Service,
    section_id: int,
    upload: Upload,
    audio: Audio,
    write: Callable[[Session, Clip], Result],
    keep_audio: bool = True,
) -> Result:
    """Store the audio. Then `write` gets its clip, found or new, to add in a transaction; it may be called twice."""
    # A folder a day keeps folders small. Chance in the name keeps a deletion from hitting a second upload.
    key = f"audio/{section_id}/{now().date()}/{secrets.token_hex(16)}" if keep_audio else None
    content, size, kept = digest(upload.file), upload.file.seek(0, io.SEEK_END), False

    def work(db: Session) -> Result:
        nonlocal kept
        kept = False
        found = db.execute(_SECTION_AND_CLIP, {"id": section_id, "digest": content}).first()
        section, clip = found or (lookup.by_id(db, Section, section_id), None)
        clip = clip or Clip(
            section_id=section_id,
            digest=content,
            bytes=size,
            rate=audio.rate,
            channels=audio.channels,
            name=upload.name,
            baseline=section.baseline,
        )
        if key and clip.id and not clip.audio:
            disk.look_again(db, clip)
        clip.section, clip.audio = section, clip.audio or key
        clip.seconds, clip.defect = audio.seconds, audio.defect  # the section may listen to another channel by now
        result = write(db, clip)
        kept = clip.audio == key and clip in db  # from here on the commit may happen, whatever is raised
        return result

    if key:
        service.storage.put(key, upload.file, unknown=True)
    try:
        return service.db.groups.run(work, gather=_let_others_finish)
    finally:
        if key and not kept:
            service.storage.delete(key)


def _let_others_finish() -> None:
    """Wait behind the clips that are about to be analysed."""
    with _turn:
        pass
