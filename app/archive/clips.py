"""Clips: the original audio, kept once for each section, and what is known about it."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import cache, partial
from typing import Any, BinaryIO

from sqlalchemy import ColumnElement, Row, String, bindparam, cast, func, select
from sqlalchemy.orm import Session

from app.db import OUTAGES
from app.db.base import now
from app.db.tables.plant import Clip, Machine, MachineType, Section
from app.errors import NotFound, Unavailable
from app.service import Service
from gateway.files.layouts import digest
from models.errors import NotAudio, Refusal
from models.sound.audio import Audio
from models.sound.recordings import Recording
from models.sound.sensor import Sensor

_AT_ONCE = 5_000  # keys in one query

BY_DIGEST = select(Clip.id, Clip.audio).where(
    Clip.section_id == bindparam("section"), Clip.digest == bindparam("digest")
)


def describe(clip: Clip, changes: dict[str, Any]) -> None:
    if "label" in changes:
        clip.baseline, clip.labelled_by_alarm = clip.section.baseline, None
    if "label" in changes or changes.get("reviewed"):
        clip.presumed, clip.provisional, clip.warning = False, False, None
    for fact, value in changes.items():
        setattr(clip, fact, value)
    if clip.label != "anomaly":
        if changes.get("cause"):
            raise Refusal("Only a faulty clip has a cause. Label it as faulty, or leave the cause out.")
        clip.cause = None
    if clip.label and not clip.test and (clip.defect or not clip.audio):
        raise Refusal(f"This clip cannot be learned from. {clip.defect or 'Its audio was not kept; upload it again.'}")


def audio_key(section_id: int) -> str:
    """A folder a day keeps folders small. Chance in the name keeps a deletion from hitting a second upload."""
    return f"audio/{section_id}/{now().date()}/{secrets.token_hex(16)}"


def open_audio(service: Service, clip_id: int, key: str | None) -> BinaryIO:
    if key is None:
        raise NotFound(
            f"The audio of clip {clip_id} was not kept: retention removed it, the section keeps no routine audio, "
            "or the disk was nearly full."
        )
    try:
        return service.storage.open(key)
    except FileNotFoundError:
        raise NotFound(f"The audio of clip {clip_id} is not in storage. Upload it again, or restore it.") from None


def delete_audio(service: Service, *keys: str | None) -> None:
    """Call once their clips have let them go. Sections may share a file, which goes with the last of them."""
    with suppress(Unavailable, *OUTAGES):  # what is left, no row names, so it is swept up later
        for first in range(0, len(keys), _AT_ONCE):
            some = set(filter(None, keys[first : first + _AT_ONCE]))
            with service.db.read() as db:
                named = set(db.scalars(select(Clip.audio).where(Clip.audio.in_(some))))
            service.storage.delete(*(some - named))


def _open_verified(service: Service, clip_id: int, key: str | None, content: str) -> BinaryIO:
    """Damaged audio may still decode, and would then be learned as the machine's sound."""
    try:
        file = open_audio(service, clip_id, key)
    except NotFound as lost:
        raise NotAudio(str(lost)) from None  # a fit leaves such a clip out, and names it
    if digest(file) != content:
        file.close()
        raise NotAudio(
            f"The stored audio of clip {clip_id} is damaged. Upload it again, restore it, or delete the clip. "
            "`stethos verify` checks all files."
        )
    file.seek(0)
    return file


def repair_audio(service: Service, section_id: int, content: str, file: BinaryIO) -> None:
    """Audio that is uploaded again replaces its stored copy, if that is missing or damaged."""
    known = service.db.row(BY_DIGEST, section=section_id, digest=content)
    if known and known.audio:
        try:
            _open_verified(service, known.id, known.audio, content).close()
        except NotAudio:
            service.storage.put(known.audio, file)


@contextmanager
def decodable(service: Service, clip: Clip | Row[Any]) -> Iterator[BinaryIO]:
    """Its file, once there is memory to decode it. Hold one at a time, or two requests could wait for each other."""
    with open_audio(service, clip.id, clip.audio) as file, service.memory.decoding(file):
        yield file


@contextmanager
def heard(service: Service, clip: Clip, channel: int | None, sensor: Sensor | None = None) -> Iterator[Audio]:
    """By default through its section's sensor."""
    with decodable(service, clip) as file:
        yield (sensor or clip.section.sensor).with_options(clip.file_options).audio(file, channel)


def for_learning() -> ColumnElement[bool]:
    """Test clips are never trained on. Their faults may be reported on, which changes no score."""
    current = (Clip.label != "normal") | (Clip.baseline == Section.baseline)
    return _usable() & current & (~Clip.test | (Clip.label == "anomaly"))


def _usable() -> ColumnElement[bool]:
    return Clip.label.is_not(None) & Clip.defect.is_(None) & Clip.audio.is_not(None)


def for_validation() -> ColumnElement[bool]:
    return _usable() & ((Clip.label == "anomaly") | (Clip.test & (Clip.label == "normal")))


def recordings(service: Service, db: Session, chosen: ColumnElement[bool]) -> list[Recording]:
    """Of labelled clips."""
    facts = {
        "machine_type": MachineType.name,
        "section": cast(Section.id, String) + "." + cast(Section.baseline, String),  # its `key`
        **{field.name: getattr(Clip, field.name) for field in fields(Recording) if field.name in Clip.__table__.c},
        "rpm": func.coalesce(Clip.rpm, Section.rpm),
    }
    query = (
        select(Clip.id, Clip.audio, Clip.digest, Clip.section_id, *facts.values())
        .join(Clip.section)
        .join(Section.machine)
        .join(Machine.type)
    )
    sensor = cache(lambda section_id: db.get_one(Section, section_id).sensor)
    return [
        Recording(
            open=partial(_open_verified, service, id, key, content),
            sensor=sensor(section_id),
            **dict(zip(facts, values, strict=True)),
        )
        for id, key, content, section_id, *values in db.execute(query.where(chosen))
    ]
