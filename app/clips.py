"""Clips: the original audio, kept once for each section, and what is known about it."""

import io
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, BinaryIO

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app import lookup
from app.db.base import now
from app.db.tables import Clip, Machine, MachineType, Section
from app.errors import Conflict, NotFound
from app.service import Service
from models.audio import Audio, decode, digest
from models.errors import Refusal
from models.nouns import SOURCE, Label
from models.recordings import Recording


@dataclass(frozen=True)
class Upload:
    file: BinaryIO
    name: str | None = None


@dataclass(frozen=True)
class Description:
    label: Label | None = None
    domain: str = SOURCE
    test: bool = False
    group: str | None = None
    recorded_at: datetime | None = None


def add(
    service: Service, machine: str, section_name: str, upload: Upload, description: Description
) -> tuple[Clip, bool]:
    """The clip, and whether the section had it already. Sending it again changes no label."""
    with service.db.read() as db:
        section = lookup.section(db, machine, section_name)
    with storing(service, section, upload, decode(upload.file), description) as (db, clip):
        duplicate = clip.id is not None
        if duplicate and clip.label is None and not clip.test:
            _describe(clip, vars(description) | {"recorded_at": description.recorded_at or clip.recorded_at})
        elif (clip.label, clip.domain, clip.test) != (description.label, description.domain, description.test):
            raise Conflict(
                f"The same audio is already here as clip {clip.id}: {clip.label or 'unlabelled'}, in domain "
                f"{clip.domain!r}{', for testing' * clip.test}. Change it with PATCH /api/v1/clips/{clip.id}."
            )
        db.add(clip)
    return clip, duplicate


@contextmanager
def storing(
    service: Service, section: Section, upload: Upload, audio: Audio, description: Description
) -> Iterator[tuple[Session, Clip]]:
    """A transaction with the upload's clip, found or new, for the caller to add. The audio is stored first."""
    fresh = Clip(
        digest=digest(upload.file),
        # A folder a day keeps folders small. Chance in the name keeps a deletion from hitting a second upload.
        audio=f"audio/{section.id}/{now():%Y-%m-%d}/{secrets.token_hex(16)}",
        bytes=upload.file.seek(0, io.SEEK_END),
        seconds=audio.seconds,
        rate=audio.rate,
        channels=audio.channels,
        defect=audio.defect,
        name=upload.name,
    )
    _describe(fresh, vars(description))
    service.storage.put(fresh.audio, upload.file)
    kept = False
    try:
        with service.db.write() as db:
            fresh.section = lookup.by_id(db, Section, section.id)
            clip = db.scalar(select(Clip).filter_by(section_id=section.id, digest=fresh.digest)) or fresh
            yield db, clip
            kept = clip is fresh  # from here on the commit may have happened, whatever is raised
    finally:
        if not kept:
            service.storage.delete(fresh.audio)


def change(service: Service, clip_id: int, changes: dict[str, Any]) -> Clip:
    with service.db.write() as db:
        _describe(clip := lookup.by_id(db, Clip, clip_id), changes)
    return clip


def _describe(clip: Clip, changes: dict[str, Any]) -> None:
    for fact, value in changes.items():
        setattr(clip, fact, value)
    if clip.defect and clip.label and not clip.test:
        raise Refusal(f"This clip cannot be learned from. {clip.defect}")


def remove(service: Service, clip_id: int) -> None:
    with service.db.write() as db:
        db.delete(clip := lookup.by_id(db, Clip, clip_id))
    service.storage.delete(clip.audio)


def open_audio(service: Service, clip_id: int, key: str) -> BinaryIO:
    try:
        return service.storage.open(key)
    except FileNotFoundError:
        raise NotFound(f"The audio of clip {clip_id} is not in storage. Restore it, or delete the clip.") from None


def for_learning() -> ColumnElement[bool]:
    """Test clips are never trained on. Their faults may be reported on, which changes no score."""
    return Clip.label.is_not(None) & Clip.defect.is_(None) & (~Clip.test | (Clip.label == "anomaly"))


def for_validation() -> ColumnElement[bool]:
    return Clip.defect.is_(None) & ((Clip.label == "anomaly") | (Clip.test & (Clip.label == "normal")))


def recordings(service: Service, db: Session, chosen: ColumnElement[bool]) -> list[Recording]:
    query = select(Clip, Section.name, Machine.name, MachineType.name).where(Clip.label.is_not(None), chosen)
    return [
        Recording(
            clip.digest,
            machine_type,
            f"{machine}/{section}",
            clip.seconds,
            clip.rate,
            partial(open_audio, service, clip.id, clip.audio),
            clip.domain,
            clip.label,
            clip.group,
            clip.recorded_at,
        )
        for clip, section, machine, machine_type in db.execute(
            query.join(Clip.section).join(Section.machine).join(Machine.type)
        )
        if clip.label
    ]
