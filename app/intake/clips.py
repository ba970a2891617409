"""A clip that is uploaded with a label."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy.orm import Session

from app.access import audit
from app.access.keys import Identity
from app.access.messages import LABELS, AuditEvent, clip_title
from app.archive import retention
from app.archive.clips import describe, repair_audio
from app.db.tables.plant import Clip
from app.errors import Conflict, Refused, Unavailable
from app.infra.staged_files import StagedFile
from app.intake.uploads import Arrival, Destination, Upload
from app.learning import trainings
from app.plant import labelled, names, speeds
from app.service import Service
from models.sound.signal import Signal
from models.types import SOURCE, Label

_VOUCH = "confirm it. Add `reviewed=true`, or `--reviewed` for `stethos import`."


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

    @property
    def unvouched_normal(self) -> bool:
        return self.label == "normal" and not (self.test or self.reviewed)

    def at_speed(self, rpm: float | None) -> "Description":
        """A machine that stands has no speed, and its sound is not its healthy one."""
        return replace(self, rpm=rpm or None, label="off" if rpm == 0 and self.label == "normal" else self.label)


@dataclass(frozen=True)
class Added:
    clip: Clip
    duplicate: bool  # the section had the same audio
    relabelled: bool  # and this upload gave it its label
    warning: str | None


@dataclass(frozen=True)
class LabelledUpload:
    arrival: Arrival
    description: Description
    warning: str | None
    caller: Identity

    @property
    def file(self) -> StagedFile:
        return self.arrival.file

    def write(self, db: Session) -> tuple[Added, bool]:
        """Sending a clip again undoes nobody's decision."""
        clip, description = self.arrival.clip(db), self.description
        duplicate = clip.id is not None
        outdated = clip.label == "normal" and clip.baseline != clip.section.baseline
        if (outdated or (clip.label is None and clip.reviewed)) and description.unvouched_normal and not clip.test:
            why = "from before the section's new baseline" if outdated else "and somebody took its label away"
            message = f"This is clip {clip.id}, {why}. If it should count as healthy again, {_VOUCH}"
            raise Conflict(message, clip_id=clip.id, remedy="review")
        if described := not clip.test and (clip.label is None or clip.presumed or clip.provisional or outdated):
            earlier = {"recorded_at": description.recorded_at or clip.recorded_at, "rpm": description.rpm or clip.rpm}
            describe(clip, vars(description) | earlier)
            clip.warning = self.warning
        elif (clip.label, clip.domain, clip.test) != (description.label, description.domain, description.test):
            raise Conflict(
                f"The same audio is already here, as {LABELS[clip.label]} clip {clip.id}"
                f"{f' of {clip.domain!r}' * (clip.domain != SOURCE)}{', for testing' * clip.test}. "
                f"Change that clip instead. Use `PATCH /api/v1/clips/{clip.id}`.",
                clip_id=clip.id,
                remedy="relabel",
            )
        else:  # it adds what was not known
            known = {fact: getattr(description, fact) for fact in ("reviewed", "rpm", "cause")}
            describe(clip, {fact: value for fact, value in known.items() if value and not getattr(clip, fact)})
        db.add(clip)
        changed = not duplicate or db.is_modified(clip)
        db.flush()
        if changed:  # uploads of many callers share a transaction, so each brings its own entry for the log
            text = f"Added {LABELS[clip.label]} {clip_title(clip)} to {clip.section.title}."
            event = AuditEvent(text, section=clip.section, clip_id=clip.id, routine=not clip.warning)
            audit.note(db, self.caller, "add_clip", event)
            if labelled.reaches_model(clip):
                trainings.refit_after_pause(db, clip.section.machine.type)
        warning = " ".join(filter(None, [clip.warning, names.of_domain(db, clip)])) or None
        return Added(clip, duplicate, duplicate and described and changed, warning), clip.audio == self.file.key


@dataclass(frozen=True)
class LabelRequest:
    description: Description
    caller: Identity

    def judge(
        self, service: Service, section: Destination, upload: Upload, signal: Signal, file: StagedFile
    ) -> LabelledUpload:
        if not retention.has_room(service):
            raise Unavailable(
                "The disk is nearly full, so the clip was not stored. Free some space, or set a retention."
            )
        file.keep()
        arrival = Arrival.of(section.id, upload, signal, file)
        rpm, time = self.description.rpm, self.description.recorded_at
        if rpm is None and time:  # without a time the file may be old, so the plant's present speed says nothing
            rpm = speeds.at(service, section.id, time).rpm
        description = self.description.at_speed(rpm)
        checked = description.unvouched_normal and not arrival.defect
        warning = _label_warning(section, description, signal) if checked else None
        repair_audio(service, section.id, arrival.digest, upload.file)
        return LabelledUpload(arrival, description, warning, self.caller)


def _label_warning(section: Destination, description: Description, signal: Signal) -> str | None:
    """A new domain may well sound otherwise; a known one is held to its own normal clips."""
    if not section.served:
        return None
    model = section.served.model
    entry = section.served.entry
    if description.domain not in entry.domains or entry.sensor != section.sensor:
        return None
    verdict = model.judge(section.served.key, signal, description.rpm or section.rpm, bool(description.rpm))
    if verdict.status == "unusable":
        message = f"This clip cannot be learned from. {verdict.reason} If it is right as it is, {_VOUCH}"
        raise Refused(message, remedy="review")
    if verdict.status == "anomalous":
        return (
            f"This clip sounds faulty to the serving model (score {verdict.score:.1f}, threshold "
            f"{verdict.threshold:.1f}). Listen to it, and confirm or relabel it. "
            "Until then it is not learned, unless other clips sound like it."
        )
    return None
