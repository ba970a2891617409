"""A clip that is uploaded with a label."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from app.archive import retention
from app.archive.clips import describe
from app.db.tables.plant import Clip
from app.errors import Conflict, Unavailable
from app.infra.group_commit import Parcel
from app.intake.uploads import Destination, Upload, destination, parcel
from app.service import Service
from models.errors import Refusal
from models.nouns import SOURCE, Label
from models.sound.audio import Audio, decode

_VOUCH = "add reviewed=true (--reviewed for `stethos import`)"


@dataclass(frozen=True)
class Description:
    label: Label | None = None
    domain: str = SOURCE
    test: bool = False
    reviewed: bool = False
    group: str | None = None
    recorded_at: datetime | None = None
    rpm: float | None = None
    cause: str | None = None


def checked(
    service: Service, machine: str, section_name: str, upload: Upload, description: Description
) -> Parcel[tuple[Clip, bool]]:
    """Stored, it gives the clip and whether the section had it already. Sending it again undoes nobody's decision."""
    section = destination(service, machine, section_name)
    audio = decode(upload.file, section.channel)
    if description.label == "normal" and not (description.test or description.reviewed or audio.defect):
        _check_recorder(section, description.domain, audio)
    if not retention.has_room(service):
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
