"""Clips: the original audio, kept once for each section, and what is known about it."""

from dataclasses import dataclass, fields
from datetime import datetime
from functools import partial
from typing import Any, BinaryIO

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app import disk, lookup
from app.db.tables import Clip, Machine, MachineType, Section
from app.errors import Conflict, NotFound, Unavailable
from app.rounds import Parcel
from app.service import Service
from app.uploads import Destination, Upload, destination, parcel
from models.audio import Audio, decode
from models.errors import Refusal
from models.nouns import SOURCE, Label
from models.recordings import Recording

_VOUCH = "add reviewed=true (--reviewed for `stethos import`)"


@dataclass(frozen=True)
class Description:
    label: Label | None = None
    domain: str = SOURCE
    test: bool = False
    reviewed: bool = False
    group: str | None = None
    recorded_at: datetime | None = None


def checked(
    service: Service, machine: str, section_name: str, upload: Upload, description: Description
) -> Parcel[tuple[Clip, bool]]:
    """Stored, it gives the clip and whether the section had it already. Sending it again undoes nobody's decision."""
    section = destination(service, machine, section_name)
    audio = decode(upload.file, section.channel)
    if description.label == "normal" and not (description.test or description.reviewed or audio.defect):
        _check_recorder(section, description.domain, audio)
    if not disk.has_room(service):
        raise Unavailable("The disk is nearly full, so the clip was not stored. Free some space, or set a retention.")

    def write(db: Session, clip: Clip) -> tuple[Clip, bool]:
        duplicate = clip.id is not None
        outdated = clip.label == "normal" and clip.baseline != clip.section.baseline
        withdrawn = outdated or (clip.label is None and clip.reviewed)
        if withdrawn and description.label == "normal" and not (clip.test or description.reviewed):
            why = "from before the section's new baseline" if outdated else "and somebody took its label away"
            raise Conflict(f"This is clip {clip.id}, {why}. If it should count as normal again, {_VOUCH}.")
        if not clip.test and (clip.label is None or clip.presumed or outdated):
            describe(clip, vars(description) | {"recorded_at": description.recorded_at or clip.recorded_at})
        elif (clip.label, clip.domain, clip.test) != (description.label, description.domain, description.test):
            raise Conflict(
                f"The same audio is already here as clip {clip.id}: {clip.label or 'unlabelled'}, in domain "
                f"{clip.domain!r}{', for testing' * clip.test}. Change it with PATCH /api/v1/clips/{clip.id}."
            )
        clip.reviewed = clip.reviewed or description.reviewed
        db.add(clip)
        return clip, duplicate

    return parcel(section.id, upload, audio, write)


def _check_recorder(section: Destination, domain: str, audio: Audio) -> None:
    """A new domain may well be recorded otherwise; a known one is held to its own normal clips."""
    if not section.served:
        return
    model = section.served.model
    entry = model.manifest.sections[section.path]
    if domain in entry.domains and entry.channel == section.channel:
        objection = model.objection(section.path, audio)
        if objection and objection.status == "unusable":
            raise Refusal(f"This clip cannot be learned from. {objection.reason} If it is right as it is, {_VOUCH}.")


def change(service: Service, clip_id: int, changes: dict[str, Any]) -> Clip:
    if "label" in changes:
        changes = {"reviewed": True, **changes}
    with service.db.read() as db:
        clip = lookup.by_id(db, Clip, clip_id)
    if clip.defect and clip.audio:  # the section may listen to another channel by now
        changes = {"defect": heard(service, clip).defect, **changes}
    with service.db.write() as db:
        describe(clip := lookup.by_id(db, Clip, clip_id), changes)
    return clip


def describe(clip: Clip, changes: dict[str, Any]) -> None:
    if "label" in changes:
        clip.baseline, clip.presumed, clip.labelled_by_alarm = clip.section.baseline, False, None
    for fact, value in changes.items():
        setattr(clip, fact, value)
    if clip.label and not clip.test and (clip.defect or not clip.audio):
        raise Refusal(f"This clip cannot be learned from. {clip.defect or 'Its audio was not kept; upload it again.'}")


def remove(service: Service, clip_id: int) -> None:
    with service.db.write() as db:
        db.delete(clip := lookup.by_id(db, Clip, clip_id))
    if clip.audio:
        service.storage.delete(clip.audio)


def open_audio(service: Service, clip_id: int, key: str | None) -> BinaryIO:
    if key is None:
        raise NotFound(f"The audio of clip {clip_id} was not kept: retention removed it, or the disk was nearly full.")
    try:
        return service.storage.open(key)
    except FileNotFoundError:
        raise NotFound(f"The audio of clip {clip_id} is not in storage. Restore it, or delete the clip.") from None


def heard(service: Service, clip: Clip) -> Audio:
    with open_audio(service, clip.id, clip.audio) as file:
        return decode(file, clip.section.channel)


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
        "section": Machine.name + "/" + Section.name,
        "channel": Section.channel,
        **{field.name: getattr(Clip, field.name) for field in fields(Recording) if field.name in Clip.__table__.c},
    }
    query = select(Clip.id, Clip.audio, *facts.values()).join(Clip.section).join(Section.machine).join(Machine.type)
    return [
        Recording(open=partial(open_audio, service, id, key), **dict(zip(facts, values, strict=True)))
        for id, key, *values in db.execute(query.where(chosen))
    ]
