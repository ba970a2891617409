"""A person going through a section's labelled clips: finding the doubtful ones, and mending them."""

from dataclasses import dataclass
from typing import Any, get_args

from sqlalchemy import ColumnElement, Select, case, delete, func, select, text, update
from sqlalchemy.orm import Session

from app.archive import clips
from app.db import lookup
from app.db.tables.monitoring import Score
from app.db.tables.plant import Clip, Section
from app.errors import Conflict
from app.infra import orphans
from app.learning import trainings, versions
from app.service import Service
from models.types import Label

_SUSPECT = "It sounds unlike the other healthy clips, so it was left out. Confirm it if it is healthy."


def of(section: Section) -> Select[Any]:
    """With those whose label a person took away, so that this can be undone. Each part has an index of its own."""
    own = select(Clip.id).where(Clip.section_id == section.id).correlate(None)
    listed = own.where(Clip.label.is_not(None)).union_all(own.where(text("reviewed AND label IS NULL")))
    return select(Clip).where(Clip.id.in_(listed))


def counted(clip: Clip) -> bool:
    """Whether the section learns from it."""
    return not clip.test and reaches_model(clip)


def reaches_model(clip: Clip) -> bool:
    """As `clips.for_learning`: a model also reports on the faults that are kept for testing."""
    current = clip.label != "normal" or clip.baseline == clip.section.baseline
    return bool(clip.label) and current and (not clip.test or clip.label == "anomaly")


def counts(db: Session, section: Section) -> dict[Label, int]:
    """Of the clips that are `counted`."""
    query = select(Clip.label, func.count()).join(Clip.section).where(Clip.section_id == section.id)
    query = query.where(clips.for_learning(), ~Clip.test)
    found = dict(db.execute(query.group_by(Clip.label)).all())
    return {label: found.get(label, 0) for label in get_args(Label)}


@dataclass(frozen=True)
class Outliers:
    """What the serving model holds against a section's normal clips."""

    baseline: int
    reasons: dict[str, str]  # by digest
    oddest: dict[str, float]  # held-out scores, oddest first

    @classmethod
    def of(cls, service: Service, section: Section) -> "Outliers":
        if not (served := versions.for_section(service, section)):
            return cls(section.baseline, {}, {})
        entry = served.entry
        return cls(section.baseline, dict.fromkeys(entry.suspects, _SUSPECT) | entry.left_out, entry.oddest)

    def about(self, clip: Clip) -> str | None:
        if clip.label != "normal" or not counted(clip):
            return None
        return clip.warning or (None if clip.reviewed else self.reasons.get(clip.digest))

    def order(self) -> list[ColumnElement[Any]]:
        current = (Clip.label == "normal") & (Clip.baseline == self.baseline) & ~Clip.test
        doubted = Clip.warning.is_not(None) | (Clip.digest.in_(self.reasons) & ~Clip.reviewed)
        ranks = [(current & (Clip.digest == digest), rank) for rank, digest in enumerate(self.oddest, 1)]
        return [case((current & doubted, 0), *ranks, else_=len(ranks) + 1)]


def change(service: Service, clip_id: int, changes: dict[str, Any]) -> Clip:
    """`machine` and `section` move it. Its scores stay in the history in which they were given."""
    changes = {"reviewed": True, **changes} if "label" in changes else dict(changes)
    with service.db.read() as db:
        seen = lookup.by_id(db, Clip, clip_id)
        origin = seen.section
        target = lookup.section(db, changes.pop("machine", origin.machine.name), changes.pop("section", origin.name))
    moves, copy = target.id != origin.id, None
    if seen.audio and (moves or seen.defect):
        with clips.decodable(service, seen) as file:
            sensor = target.sensor.with_options(seen.file_options)  # the channel may be another by now
            changes["defect"] = sensor.audio(file).defect
            if moves:  # a section's audio is deleted by its folder
                service.storage.put(copy := clips.audio_key(target.id), file)
    stale = copy
    try:
        with service.db.write() as db:
            clip = lookup.by_id(db, Clip, clip_id)
            if (clip.section_id, clip.audio) != (origin.id, seen.audio):
                raise Conflict("The clip was changed meanwhile. Try again.")
            before, old_type = _as_learned(clip), clip.section.machine.type
            if moves:
                _move(db, clip, lookup.by_id(db, Section, target.id), copy)
            clips.describe(clip, changes)
            if _as_learned(clip) != before:
                for machine_type in {old_type, clip.section.machine.type}:
                    trainings.refit_if_trained(db, machine_type)
        stale = copy and seen.audio
    finally:
        clips.delete_audio(service, stale)
    return clip


def _move(db: Session, clip: Clip, section: Section, audio: str | None) -> None:
    """It takes the place of a copy that was only judged there, and that copy's scores."""
    orphans.refuse_swept(db, [audio] if audio else [])
    if twin := db.scalar(select(Clip).filter_by(section_id=section.id, digest=clip.digest)):
        if twin.label and not twin.provisional:
            raise Conflict(f"{section.title} has the same audio already. Remove this clip instead.", clip_id=twin.id)
        audio = audio or twin.audio  # the sweep deletes a file that is left over
        db.execute(update(Score).filter_by(clip_id=twin.id).values(clip_id=clip.id))
        db.execute(delete(Clip).filter_by(id=twin.id))
    clip.section, clip.baseline, clip.audio = section, section.baseline, audio
    clip.warning, clip.labelled_by_alarm, clip.presumed, clip.provisional = None, None, False, False


def _as_learned(clip: Clip) -> object:
    """Whatever a model takes from a clip."""
    facts = "label", "domain", "baseline", "test", "reviewed", "group", "recorded_at", "rpm", "cause", "defect"
    return clip.label and (clip.section.id, *(getattr(clip, fact) for fact in facts))


def remove(service: Service, clip_id: int) -> None:
    with service.db.write() as db:
        db.delete(clip := lookup.by_id(db, Clip, clip_id))
        if reaches_model(clip):
            trainings.refit_if_trained(db, clip.section.machine.type)
    clips.delete_audio(service, clip.audio)
